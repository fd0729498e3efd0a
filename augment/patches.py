"""Replacing part of an image: with its mean colour (cutout), or with another (MixUp, CutMix)."""

from keras import ops

from fitgap.augment.warp import Tensor


def box_mask(images: Tensor, centre: Tensor, side: Tensor) -> Tensor:
    """Float32 `[n, h, w, 1]`: 1 inside each image's box, which may reach past the border.

    Args:
        centre: `[n, 2]`, row then column, as shares of the height and width.
        side: `[n, 1]` or a scalar, likewise.
    """

    def inside(axis: int) -> Tensor:
        size = ops.shape(images)[axis + 1]
        places = (ops.arange(size, dtype="float32") + 0.5) / ops.cast(size, "float32")
        return ops.cast(ops.abs(places - centre[:, axis, None]) < side / 2, "float32")

    return inside(0)[:, :, None, None] * inside(1)[:, None, :, None]


def erase(images: Tensor, mask: Tensor) -> Tensor:
    images = ops.cast(images, "float32")
    return images + mask * (ops.mean(images, axis=(1, 2), keepdims=True) - images)


def mix(images: Tensor, targets: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Blend each image with the one before it, and their `[n, classes]` targets in proportion.

    Args:
        mask: `[n, h, w, 1]`, the other image's share of each pixel.
    """

    def blend(values: Tensor, share: Tensor) -> Tensor:
        values = ops.cast(values, "float32")
        return values + share * (ops.roll(values, 1, axis=0) - values)

    return blend(images, mask), blend(targets, ops.mean(mask, axis=(1, 2)))
