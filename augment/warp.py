"""Flip, zoom and shift as one bilinear resample. Drawing a warp is apart from applying it."""

from typing import Any, NamedTuple

import keras
from keras import ops

Tensor = Any


class Warp(NamedTuple):
    """Where each output pixel is read from: `centre + scale * (pixel - centre) + offset * side`.

    Both are float32 `[n, 2]`, rows then columns. A negative scale mirrors that axis, and one
    below 1 in size zooms in.
    """

    scale: Tensor
    offset: Tensor


def draw_warp(count: Tensor, flip: Tensor, zoom: Tensor, shift: Tensor, seed: Any) -> Warp:
    """Draw an independent warp for each of `count` images.

    Args:
        flip: `[2]`, the chance of mirroring rows (upside down) and columns (left to right).
        zoom: the scale is uniform in `1 +- zoom`, and the same on both axes.
        shift: each offset is uniform in `+- shift`.
        seed: a `keras.random.SeedGenerator`.
    """
    draws = keras.random.uniform((count, 5), dtype="float32", seed=seed)
    signed = 2 * draws - 1
    sign = 1 - 2 * ops.cast(draws[:, :2] < flip, "float32")
    return Warp(scale=sign * (1 + zoom * signed[:, 2:3]), offset=shift * signed[:, 3:])


def apply_warp(images: Tensor, warp: Warp) -> Tensor:
    """Resample `[n, h, w, c]` images of any type to float32, in the same range of values.

    Beyond its border an image is reflected, as in scipy's mode "reflect".
    """
    # The warp is separable, and gathering whole rows twice beats gathering single pixels.
    for axis in (0, 1):
        images = _resample_rows(images, warp.scale[:, axis, None], warp.offset[:, axis, None])
        images = ops.transpose(images, (0, 2, 1, 3))
    return images


def _resample_rows(images: Tensor, scale: Tensor, offset: Tensor) -> Tensor:
    count, height, width, channels = ops.shape(images)
    side = ops.cast(height, "float32")
    centre = (side - 1) / 2
    position = centre + scale * (ops.arange(height, dtype="float32") - centre) + offset * side
    above = ops.floor(position)
    rows = ops.reshape(images, (count * height, width, channels))
    first_row = ops.arange(count, dtype="int32")[:, None] * height

    def gather(row: Tensor) -> Tensor:
        folded = ops.mod(ops.cast(row, "int32"), 2 * height)
        reflected = ops.minimum(folded, 2 * height - 1 - folded)
        return ops.cast(ops.take(rows, first_row + reflected, axis=0), "float32")

    upper = gather(above)
    return upper + (gather(above + 1) - upper) * (position - above)[:, :, None, None]
