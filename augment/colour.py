"""Brightness, contrast and saturation."""

from typing import Any, ClassVar

from keras import ops

from fitgap.augment.random_layer import RandomLayer, Tensor, serializable

_LUMA = (0.299, 0.587, 0.114)


def adjust_colour(images: Tensor, factors: Tensor) -> Tensor:
    """Scale the brightness, contrast and saturation of RGB `[n, h, w, 3]` images in 0 to 255.

    Args:
        factors: float32 `[n, 3]`, in that order. 1 changes nothing.
    """
    images = ops.cast(images, "float32")
    brightness, contrast, saturation = ops.unstack(factors[:, :, None, None, None], axis=1)
    grey = ops.matmul(images, ops.array(_LUMA, "float32")[:, None])
    mean = ops.mean(grey, axis=(1, 2), keepdims=True)
    # All three are linear, so they fold into one pass over the channels.
    gain = brightness * contrast
    rest = gain * (1 - saturation) * grey + brightness * (1 - contrast) * mean
    return ops.clip(gain * saturation * images + rest, 0, 255)


@serializable
class RandomJitter(RandomLayer):
    """Scales brightness, contrast and saturation, each by `1 +- jitter`. Takes RGB in 0 to 255."""

    limits: ClassVar = {"jitter": 1}
    draw_count = 3

    def __init__(self, jitter: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__({"jitter": jitter}, seed, **kwargs)

    def transform(self, inputs: Tensor, draws: Tensor) -> Tensor:
        return adjust_colour(inputs, 1 + self.amounts[0] * (2 * draws - 1))
