"""Decodes each format that TensorFlow knows to the RGB pixels that Pillow gives for it."""

import struct
from collections.abc import Sequence
from functools import partial

import tensorflow as tf

from fitgap.data.decoding import Framing
from fitgap.serving.encoded.file import File, first, refuse

_JPEG_RATIOS = (1, 2, 4, 8)
_PNG_GREY, _PNG_PALETTE, _PNG_GREY_AND_ALPHA = 0, 3, 4  # colour types
_GIF_FRAME_CONTROL = b"\x21\xf9\x04"
_BMP_BIT_FIELDS = 3  # the "compression" of a file that says which bits hold each channel
_BMP_BGRA_MASKS = struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)


def to_rgb(file: File, framing: Framing) -> tf.Tensor:
    """Return uint8 `[h, w, 3]`. A JPEG may shrink as far as `framing` allows."""
    readers = {
        b"\xff\xd8\xff": partial(_jpeg, file, framing.least_side),
        b"\x89PNG": partial(_png, file, framing.deep_range),
        b"GIF8": partial(_gif, file),
        b"BM": partial(_bmp, file),
        b"RIFF": partial(_webp, file),
    }
    matches = tf.stack([file.has(signature) for signature in readers])
    with refuse(~tf.reduce_any(matches), "a file that is not JPEG, PNG, GIF, BMP or WebP"):
        image = tf.switch_case(tf.argmax(matches, output_type=tf.int32), list(readers.values()))
    return tf.ensure_shape(image, (None, None, 3))


def _jpeg(file: File, least_side: int) -> tf.Tensor:
    shape = tf.io.extract_jpeg_shape(file.content)
    refuse((shape[2] == 4) & ~file.contains(b"\xff\xee\0\x0eAdobe"), "CMYK without an Adobe marker")
    room = tf.reduce_min(shape[:2]) // least_side
    decode = partial(tf.io.decode_jpeg, file.content, channels=3, dct_method="INTEGER_ACCURATE")
    choice = tf.math.count_nonzero(room >= _JPEG_RATIOS[1:], dtype=tf.int32)
    return tf.switch_case(choice, [partial(decode, ratio=ratio) for ratio in _JPEG_RATIOS])


def _png(file: File, deep_range: Sequence[float] | None) -> tf.Tensor:
    depth, colour_type = tf.unstack(file.read(24, 2))
    is_keyed = first(file.after_each(b"tRNS")) < first(file.after_each(b"IDAT"))
    has_alpha = is_keyed | (colour_type >= _PNG_GREY_AND_ALPHA)

    def deep() -> tf.Tensor:
        black, white = deep_range or (0, 65535)
        image = tf.cast(tf.io.decode_png(file.content, 4, tf.uint16), tf.float32)
        colour = tf.round((image[..., :3] - black) * (255 / (white - black)))
        alpha = tf.where(has_alpha, tf.floor(image[..., 3:] / 256), 255)
        return _on_white(tf.saturate_cast(tf.concat([colour, alpha], 2), tf.uint8))

    def transparent() -> tf.Tensor:
        # Pillow compares a transparent colour with pixels that it has brought to 8 bits already.
        is_unlike = is_keyed & (colour_type != _PNG_PALETTE) & (depth != 8)
        with refuse(is_unlike, "a transparent colour in a PNG of this depth"):
            return _on_white(tf.io.decode_png(file.content, 4))

    def opaque() -> tf.Tensor:
        return tf.io.decode_png(file.content, 3)

    # With no range to go by, colour keeps its upper 8 bits.
    is_scaled = (depth == 16) & ((colour_type == _PNG_GREY) | bool(deep_range))
    return tf.cond(is_scaled, deep, lambda: tf.cond(has_alpha, transparent, opaque))


def _gif(file: File) -> tf.Tensor:
    controls = file.after_each(_GIF_FRAME_CONTROL)
    refuse(tf.reduce_any(file.number(controls[:1]) % 2 == 1), "a GIF with transparency")
    at_the_corner = file.after_each(b"\x2c\0\0\0\0")
    whole = at_the_corner[file.number(at_the_corner, 4) == file.number(6, 4)]
    refuse(first(whole) >= first(controls[1:]), "a GIF whose first frame leaves a margin")
    return _first_frame(file.content)


def _bmp(file: File) -> tf.Tensor:
    header_size, bits, compression = file.number(14, 4), file.number(28, 2), file.number(30, 4)
    is_plain = (header_size >= 40) & (compression == 0) & tf.reduce_any(bits == (8, 24, 32))
    is_bgra = (header_size >= 56) & (compression == _BMP_BIT_FIELDS) & file.has(_BMP_BGRA_MASKS, 54)
    with refuse(~(is_plain | is_bgra), "a compressed BMP, or one of under 8 bits"):
        # Photoshop pads the end, which TensorFlow does not allow.
        width, height = (tf.abs(tf.cast(file.number(at, 4), tf.int32)) for at in (18, 22))
        row_bytes = (width * tf.cast(bits, tf.int32) + 31) // 32 * 4
        end = tf.cast(file.number(10, 4), tf.int32) + height * row_bytes
        image = _first_frame(tf.strings.substr(file.content, 0, end))

    def looked_up() -> tf.Tensor:  # TensorFlow gives the indices as greys
        entries = 14 + header_size + 4 * tf.range(256, dtype=tf.int64)
        palette = tf.reverse(file.read(entries, 3), [1])
        return tf.gather(tf.cast(palette, tf.uint8), tf.cast(image[..., 0], tf.int32))

    def direct() -> tf.Tensor:
        return tf.cond(is_bgra, lambda: _on_white(image), lambda: image[..., :3])

    return tf.cond(bits == 8, looked_up, direct)


def _webp(file: File) -> tf.Tensor:
    with refuse(file.has(b"VP8X", 12) & (file.number(20) // 2 % 2 == 1), "an animated WebP"):
        image = _first_frame(file.content)
    return tf.cond(tf.shape(image)[2] == 4, lambda: _on_white(image), lambda: image)


def _first_frame(content: tf.Tensor) -> tf.Tensor:
    return tf.ensure_shape(tf.io.decode_image(content, expand_animations=False), [None] * 3)


def _on_white(image: tf.Tensor) -> tf.Tensor:
    def blended() -> tf.Tensor:
        colour, alpha = tf.cast(image[..., :3], tf.float32), tf.cast(image[..., 3:], tf.float32)
        return tf.cast(tf.round(255 - (255 - colour) * alpha / 255), tf.uint8)

    return tf.cond(tf.reduce_all(image[..., 3] == 255), lambda: image[..., :3], blended)
