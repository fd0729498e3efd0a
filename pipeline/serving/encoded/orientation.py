"""Reads a file's EXIF orientation inside a graph, and sets its image upright."""

import tensorflow as tf

from fitgap.serving.encoded.file import File, first, refuse

_ORIENTATION_TAG, _SHORT, _LONG = 0x0112, 3, 4
_ENTRY_BYTES = 12


def read_orientation(file: File) -> tf.Tensor:
    """Return the file's EXIF orientation, from 1 to 8."""
    start, has_exif = _exif_start(file)
    big_endian = file.has(b"MM", start)

    def number(offsets: tf.Tensor, size: int) -> tf.Tensor:
        return file.number(offsets, size, big_endian)

    directory = start + number(start + 4, 4)
    count = number(directory, 2) * tf.cast(has_exif, tf.int64)
    entries = directory + 2 + _ENTRY_BYTES * tf.range(count)
    found = entries[number(entries, 2) == _ORIENTATION_TAG][-1:]
    kind = number(found + 2, 2)
    refuse(tf.reduce_any((kind != _SHORT) & (kind != _LONG)), "an orientation of an unusual type")
    value = tf.reduce_sum(tf.where(kind == _SHORT, number(found + 8, 2), number(found + 8, 4)))
    is_elsewhere = (tf.size(found) == 0) & _may_have_other_orientation(file)
    refuse(is_elsewhere, "what may be an orientation outside EXIF")
    # After a JPEG's pixels have begun, it may be that of another image in the same file.
    is_late = file.has(b"\xff\xd8") & (start > first(file.after_each(b"\xff\xda")))
    refuse(is_late & (value > 1), "an orientation that follows the pixels")
    return tf.cast(tf.where((value >= 1) & (value <= 8), value, 1), tf.int32)


def upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Rotate and mirror an image as its EXIF orientation asks."""
    image = tf.cond(orientation > 4, lambda: tf.transpose(image, (1, 0, 2)), lambda: image)
    rows = tf.gather([False, False, True, True], (orientation - 1) % 4)
    columns = tf.gather([False, True, True, False], (orientation - 1) % 4)
    return tf.reverse(image, tf.where([rows, columns])[:, 0])


def _exif_start(file: File) -> tuple[tf.Tensor, tf.Tensor]:
    """JPEG, PNG and WebP each announce it in their own way. It begins as a TIFF file does."""
    headed = file.after_each(b"Exif\0\0")
    in_a_segment = file.has(b"\xff\xe1", tf.maximum(headed - 10, 0)) | ~file.has(b"\xff\xd8")
    announced = tf.concat(
        [headed[in_a_segment], file.after_each(b"eXIf"), file.after_each(b"EXIF") + 4], 0
    )
    starts = announced[file.has(b"II*\0", announced) | file.has(b"MM\0*", announced)]
    return first(starts), tf.size(starts) > 0


def _may_have_other_orientation(file: File) -> tf.Tensor:
    """Pillow also heeds XMP, and metadata that a PNG holds as text, which may be compressed."""
    after = file.after_each(b"tiff:Orientation")
    digits = file.number(after + 1 + tf.cast(file.has(b"=", after), tf.int64)) - ord("0")
    hidden = (b"Raw profile type exif", b"XML:com.adobe.xmp\0\1", b"zTXtXML:com.adobe.xmp")
    is_hidden = tf.reduce_any([file.contains(text) for text in hidden])
    return tf.reduce_any((digits >= 2) & (digits <= 8)) | is_hidden
