"""Flip, zoom, shift and rotation as one bilinear resample. Choosing is apart from applying."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import keras
from keras import ops

from fitgap.augment.random_layer import RandomLayer, Tensor, serializable


class Warp(NamedTuple):
    """Each output pixel is read from `centre + rotate(scale * (pixel - centre)) + offset * side`.

    Attributes:
        scale, offset: float32 `[n, 2]`, rows then columns. A negative scale mirrors that axis,
            and one below 1 in size zooms in.
        angle: float32 `[n]`, in radians. Without it the resample is quicker.
    """

    scale: Tensor
    offset: Tensor
    angle: Tensor | None = None


def choose_warp(
    draws: Tensor, flip: Tensor, zoom: Tensor, shift: Tensor, rotate: Tensor | None = None
) -> Warp:
    """Choose a warp for each row of `draws`, which is `[n, 6]` and uniform in [0, 1).

    Args:
        flip: `[2]`, the chance of mirroring rows (upside down) and columns (left to right).
        zoom: the scale is uniform in `1 +- zoom`, and the same on both axes.
        shift: each offset is uniform in `+- shift`.
        rotate: the angle is uniform in `+- rotate` degrees.
    """
    signed = 2 * draws - 1
    sign = 1 - 2 * ops.cast(draws[:, :2] < flip, "float32")
    return Warp(
        scale=sign * (1 + zoom * signed[:, 2:3]),
        offset=shift * signed[:, 3:5],
        angle=None if rotate is None else rotate * (math.pi / 180) * signed[:, 5],
    )


def apply_warp(images: Tensor, warp: Warp) -> Tensor:
    """Resample `[n, h, w, c]` images of any type to float32, in the same range of values.

    Beyond its border an image is reflected, as in scipy's mode "reflect".
    """
    if warp.angle is not None:
        return _resample_pixels(images, warp)
    # The warp is separable. Columns go first, while the pixels that they gather are still bytes.
    return _resample_axis(_resample_axis(images, warp, axis=1), warp, axis=0)


def _resample_axis(images: Tensor, warp: Warp, axis: int) -> Tensor:
    size = ops.shape(images)[axis + 1]
    position = _placed(warp.scale[:, axis, None] * _centred(size), warp.offset[:, axis, None], size)

    def read(indices: Tensor) -> Tensor:
        lines = ops.reshape(indices, ops.shape(position))
        return ops.vectorized_map(lambda each: _gather(each[0], each[1], axis), (images, lines))

    return _interpolate(position[:, None] if axis else position, size, read)


def _resample_pixels(images: Tensor, warp: Warp) -> Tensor:
    count, height, width, channels = ops.shape(images)
    pixels = ops.reshape(images, (count * height * width, channels))
    first = ops.arange(count, dtype="int32")[:, None, None] * height
    scale, offset, angle = (part[..., None, None] for part in warp if part is not None)
    down, across = scale[:, 0] * _centred(height)[:, None], scale[:, 1] * _centred(width)
    cos, sin = ops.cos(angle), ops.sin(angle)
    rows = _placed(cos * down - sin * across, offset[:, 0], height)
    columns = _placed(sin * down + cos * across, offset[:, 1], width)

    def along(row: Tensor) -> Tensor:
        start = (first + row) * width
        return _interpolate(columns, width, lambda column: _gather(pixels, start + column))

    return _interpolate(rows, height, along)


def _centred(size: Tensor) -> Tensor:
    return ops.arange(size, dtype="float32") - (ops.cast(size, "float32") - 1) / 2


def _placed(centred: Tensor, offset: Tensor, size: Tensor) -> Tensor:
    side = ops.cast(size, "float32")
    return centred + ((side - 1) / 2 + offset * side)


def _gather(values: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    return ops.cast(ops.take(values, indices, axis=axis), "float32")


def _interpolate(position: Tensor, size: Tensor, read: Callable[[Tensor], Tensor]) -> Tensor:
    """Blend what `read` gives at the two indices around `position`, on an axis of `size`."""

    def reflected(index: Tensor) -> Tensor:
        folded = ops.mod(ops.cast(index, "int32"), 2 * size)
        return ops.minimum(folded, 2 * size - 1 - folded)

    before = ops.floor(position)
    first, second = read(reflected(before)), read(reflected(before + 1))
    share = (position - before)[(..., *[None] * (len(first.shape) - len(position.shape)))]
    return first + (second - first) * share


@serializable
class RandomWarp(RandomLayer):
    """Flips, zooms, shifts and rotates each image by its own amount, in any range of values.

    Args:
        flip: mirror half of the images left to right.
        vertical_flip: turn half of the images upside down.
        zoom: largest zoom in or out, as a share of the side.
        shift: largest shift along each axis, as a share of the side.
        rotate: largest rotation either way, in degrees. A layer made without any uses a quicker
            resample, and cannot be configured to rotate later.
        seed: makes the draws repeatable.
    """

    limits: ClassVar = {"vertical_flip": None, "flip": None, "zoom": 1, "shift": 1, "rotate": 360}
    draw_count = 6

    def __init__(
        self,
        flip: bool = True,
        vertical_flip: bool = False,
        zoom: float = 0.0,
        shift: float = 0.0,
        rotate: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        self._rotates = bool(rotate)
        amounts = dict(zip(self.limits, (vertical_flip, flip, zoom, shift, rotate), strict=True))
        super().__init__(amounts, seed, **kwargs)
        self.input_spec = keras.layers.InputSpec(ndim=4)

    def configure(self, **amounts: Any) -> None:
        if amounts.get("rotate") and not self._rotates:
            raise ValueError("`rotate` cannot be switched on: this layer was made without it.")
        super().configure(**amounts)

    def transform(self, inputs: Tensor, draws: Tensor, mirror: Tensor | None = None) -> Tensor:
        """Warp the images. Those with a `mirror` of 1 are mirrored on top of what is drawn."""
        amounts = self.amounts
        rotate = amounts[4] if self._rotates else None
        warp = choose_warp(draws, amounts[:2] / 2, amounts[2], amounts[3], rotate)
        if mirror is not None:
            warp = warp._replace(scale=warp.scale * (1 - mirror[:, None] * ops.array([0.0, 2.0])))
        return apply_warp(inputs, warp)

    def in_step(self, images: Tensor, targets: Tensor, draws: Tensor, mirror: Tensor) -> Any:
        return self.transform(images, draws, mirror), targets
