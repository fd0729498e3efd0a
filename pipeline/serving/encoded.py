"""A file's bytes to upright, cropped, resized pixels inside a TensorFlow graph, as in training."""

from typing import Any

import tensorflow as tf

# EXIF's orientation entry in each byte order, up to the byte that holds its value.
_ORIENTATION_ENTRIES = (b"\x01\x12\0\x03\0\0\0\x01\0", b"\x12\x01\x03\0\x01\0\0\0")


def decode(file: Any, shape: tuple[int, int]) -> Any:
    """A scalar string to uint8 `[*shape, 3]`."""
    image = tf.ensure_shape(tf.io.decode_image(file, expand_animations=False), (None, None, None))
    is_indexed = (tf.strings.substr(file, 0, 2) == b"BM") & (tf.shape(image)[2] == 1)
    image = tf.cond(
        is_indexed,
        lambda: tf.gather(_bmp_palette(file), tf.cast(image[..., 0], tf.int32)),
        lambda: image,
    )
    image = _upright(image, _orientation(file))
    # Grey or RGB, then alpha if there is any.
    channels = tf.shape(image)[2]
    colours = 1 + 2 * tf.cast(channels > 2, tf.int32)
    image = tf.cond(channels > colours, lambda: _on_white(image), lambda: image)
    shrunk = tf.broadcast_to(_centre(image, shape), (*shape, 3))
    return tf.saturate_cast(tf.round(shrunk), tf.uint8)


def _bmp_palette(file: Any) -> Any:
    """TensorFlow ignores it, and gives the indices as greys."""
    header_size = tf.io.decode_raw(tf.strings.substr(file, 14, 4), tf.int32)[0]
    table = tf.strings.substr(file, 14 + header_size, 1024)
    return tf.reshape(tf.io.decode_raw(table, tf.uint8, fixed_length=1024), (256, 4))[:, 2::-1]


def _orientation(file: Any) -> Any:
    """1 to 8. A thumbnail's own entry, if it has one, comes later than the image's."""
    parts = [tf.strings.split(file, entry, maxsplit=1) for entry in _ORIENTATION_ENTRIES]
    starts = [tf.strings.length(part[0]) for part in parts]
    after = tf.where(starts[0] < starts[1], parts[0][-1], parts[1][-1])
    value = tf.cast(tf.io.decode_raw(after, tf.uint8, fixed_length=1)[0], tf.int32)
    found = tf.minimum(*starts) < tf.strings.length(file)
    return tf.where(found & (value >= 1) & (value <= 8), value, 1)


def _upright(image: Any, orientation: Any) -> Any:
    image = tf.cond(orientation > 4, lambda: tf.transpose(image, (1, 0, 2)), lambda: image)
    rows = tf.gather([False, False, True, True], (orientation - 1) % 4)
    columns = tf.gather([False, True, True, False], (orientation - 1) % 4)
    return tf.reverse(image, tf.where([rows, columns])[:, 0])


def _on_white(image: Any) -> Any:
    colour, alpha = tf.cast(image[..., :-1], tf.float32), tf.cast(image[..., -1:], tf.float32)
    return tf.cast(tf.round(255 + (colour - 255) * (alpha / 255)), tf.uint8)


def _centre(image: Any, shape: tuple[int, int]) -> Any:
    """The largest central part with the proportions of `shape`, shrunk to it with antialiasing."""
    given, wanted = tf.cast(tf.shape(image)[:2], tf.float32), tf.constant(shape, tf.float32)
    scale = tf.reduce_max(wanted / given)
    return tf.raw_ops.ScaleAndTranslate(
        images=image[None],
        size=shape,
        scale=[scale, scale],
        translation=(wanted - scale * given) / 2,
        kernel_type="triangle",
    )[0]
