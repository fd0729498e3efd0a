"""A network that learns quickly from scratch, after the ideas of arXiv 2404.00498 (airbench)."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fitgap.models.architecture import Architecture, Defaults, Options, Problem
from fitgap.models.values import Shape, Tensor, Weights

if TYPE_CHECKING:
    from fitgap.models.wiring import Wiring

_WHITENED_CHANNELS = 24  # each direction of a 2x2 RGB patch, and its negative
_LAST_SIDE = 4  # by default there are enough blocks to pool an image down to about this
_USUAL_BLOCKS = 4  # with fewer, the widest are left out, as they would triple the time
# At Keras's 0.99 the statistics trail by 100 steps, which is a whole run on a tiny set.
_MOMENTUM = 0.8
_NOISE_FLOOR = 2.0  # a variance in pixel values: whitening does not amplify what is fainter


@dataclass(frozen=True)
class Fastnet(Architecture):
    """A fixed layer that whitens 2x2 patches, then blocks of two normalised convolutions.

    Every convolution starts close to the identity. Dropout acts only before the output: any
    earlier, it would upset the statistics of a normalisation.

    Attributes:
        filters: the width of each block.
    """

    name = "fastnet"
    defaults = Defaults(
        0.1,
        (32, 32, 64, 128, 256),
        "muon",
        "linear",
        epochs=20,
        steps=750,
        l2_lambda=0.1,
        l1_lambda=0.0002,
    )
    is_heavy = has_filters = takes_any_size = True
    larger = ("wider --widths", "--model pretrained")

    filters: Shape = ()

    @classmethod
    def check(cls, options: Options) -> None:
        cls.count_widths(options, fewest=1)

    @classmethod
    def plan(cls, options: Options, problem: Problem) -> Self:
        blocks = max(1, round(math.log2(min(problem.image_shape) / _LAST_SIDE)))
        filters = options.widths or cls.defaults.widths[-max(blocks, _USUAL_BLOCKS) :][:blocks]
        problem.check_size(len(filters), smallest=2 ** len(filters) + 1)
        return cls(problem.image_shape, problem.class_count, options.activation, filters)

    @property
    def kernel_shapes(self) -> dict[str, Shape]:
        channels = (_WHITENED_CHANNELS, *(width for width in self.filters for _ in range(2)))
        return {
            **{f"conv_{n}": (3, 3, *pair) for n, pair in enumerate(pairwise(channels), 1)},
            "output": (channels[-1], self.logit_count),
        }

    @property
    def multiplications(self) -> int:
        *convolutions, _ = self.kernel_shapes.values()
        return sum(
            math.prod(shape) * self.working_pixels // 4 ** math.ceil(index / 2)
            for index, shape in enumerate(convolutions)
        )

    def owns_layer(self, layer: Any) -> bool:
        return layer.name == "whiten" or super().owns_layer(layer)

    def connect(self, inputs: Tensor, wiring: "Wiring") -> Tensor:
        from keras import layers

        activation, dtype = self.activation, wiring.dtype
        # In float32, because it magnifies small differences between pixels.
        fixed = {"name": "whiten", "trainable": False, "dtype": "float32"}
        x = layers.Rescaling(1.0, dtype="float32")(inputs)
        x = layers.Conv2D(_WHITENED_CHANNELS, 2, activation=activation, **fixed)(x)
        for index, name in enumerate(self.hidden_layers):
            width = self.kernel_shapes[name][-1]
            x = layers.Conv2D(width, 3, padding="same", use_bias=False, **wiring.for_layer(name))(x)
            if index % 2 == 0:
                x = layers.MaxPooling2D(dtype=dtype)(x)
            x = wiring.normalisation(
                momentum=_MOMENTUM, scale=False, name=f"{name}_norm", dtype=dtype
            )(x)
            x = layers.Activation(activation, dtype=dtype)(x)
        x = wiring.drop(0, layers.GlobalMaxPooling2D(dtype=dtype)(x))
        return wiring.output(x, self.logit_count)

    def starting_weights(self, initializer: str | None, seed: int, images: np.ndarray) -> Weights:
        weights = super().starting_weights(initializer, seed, images)
        *convolutions, output = weights.values()
        output[...] = 0
        for kernel in convolutions:
            kernel /= np.float32(2.5)
            kept = min(kernel.shape[2:])
            kernel[..., :kept] = 0
            kernel[1, 1, range(kept), range(kept)] = 1
        return weights | _whitening(images)


def _whitening(images: np.ndarray) -> Weights:
    windows = np.lib.stride_tricks.sliding_window_view(images, (2, 2), axis=(1, 2))
    patches = np.moveaxis(windows[:, ::2, ::2], 3, -1).reshape(-1, 12).astype(float)
    variances, directions = np.linalg.eigh(np.cov(patches, rowvar=False, bias=True))
    half = directions / np.sqrt(variances + _NOISE_FLOOR)
    both = np.hstack([half, -half])
    return {
        "whiten/kernel": both.reshape(2, 2, 3, -1).astype(np.float32),
        "whiten/bias": (-patches.mean(axis=0) @ both).astype(np.float32),
    }
