"""Replacing part of an image: with its mean colour (cutout), or with another (MixUp, CutMix)."""

from typing import Any, ClassVar

from keras import ops

from fitgap.augment.random_layer import RandomLayer, Tensor, serializable


def box_mask(images: Tensor, centre: Tensor, side: Tensor) -> Tensor:
    """Return a `[n, h, w, 1]` mask that is 1 inside each box, which may reach past the border.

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
    """Fill the masked part of each image with its mean colour."""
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


@serializable
class RandomCutout(RandomLayer):
    """Fills a box, whose side is the share `cutout` of the image's, with the mean colour."""

    limits: ClassVar = {"cutout": 1}
    draw_count = 2

    def __init__(self, cutout: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__({"cutout": cutout}, seed, **kwargs)

    def transform(self, inputs: Tensor, draws: Tensor) -> Tensor:
        return erase(inputs, box_mask(inputs, draws, self.amounts[0]))


@serializable
class RandomMix(RandomLayer):
    """Mixes each image of a shuffled batch with its neighbour. Takes `(images, one-hot labels)`.

    With both amounts on, each image gets one or the other.

    Args:
        mixup: the neighbour is blended in, with a share that is uniform up to this.
        cutmix: a box of the neighbour is pasted in, with an area that is uniform up to this.
    """

    limits: ClassVar = {"mixup": 1, "cutmix": 1}
    draw_count = 4

    def __init__(
        self, mixup: float = 0.0, cutmix: float = 0.0, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__({"mixup": mixup, "cutmix": cutmix}, seed, **kwargs)

    def transform(self, inputs: tuple[Tensor, Tensor], draws: Tensor) -> tuple[Tensor, Tensor]:
        images, targets = inputs
        blending, pasting = ops.sign(self.amounts[0]), ops.sign(self.amounts[1])
        pastes = draws[:, 3, None, None, None] * (blending + pasting) < pasting
        box = box_mask(images, draws[:, :2], ops.sqrt(self.amounts[1] * draws[:, 2:3]))
        share = self.amounts[0] * draws[:, 2, None, None, None]
        return mix(images, targets, ops.where(pastes, box, share))

    def in_step(self, images: Tensor, targets: Tensor, draws: Tensor, mirror: Tensor) -> Any:
        return self.transform((images, targets), draws)
