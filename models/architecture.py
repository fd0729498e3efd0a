"""What a network consists of, apart from any weights or framework."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

Weights = dict[str, np.ndarray]  # by "layer/variable"

BYTE_RANGE = (0.0, 255.0)
_BACKBONE_PIXELS = 224 * 224
WHITENED_CHANNELS = 24  # each direction of a 2x2 RGB patch, and its negative


class ModelError(Exception):
    """A backbone or a user's network that cannot be used. The message says what to do."""


@dataclass(frozen=True)
class OwnNetwork:
    """A user's Keras model.

    Attributes:
        path: of its .keras file.
        kernels: the name and shape of each trainable kernel.
        dropout_before: the Dense layers that may get dropout on their input.
        incoming_axes: for each kernel, the axes that hold one unit's incoming weights.
        pixel_range: the values that it is given for black and white.
        unfrozen: whether trainable layers below its head start from the weights in its file.
    """

    path: str
    kernels: tuple[tuple[str, tuple[int, ...]], ...] = ()
    dropout_before: tuple[str, ...] = ()
    incoming_axes: tuple[tuple[int, ...], ...] = ()
    pixel_range: tuple[float, ...] = BYTE_RANGE
    unfrozen: Literal["keep", "reset"] | None = None


@dataclass(frozen=True)
class Backbone:
    """A pretrained network whose features feed a linear head.

    Attributes:
        name: a model on the Hugging Face hub, or a local folder.
        revision: the hub's commit that its weights came from.
    """

    name: str
    feature_count: int
    fine_tuned: bool = False
    revision: str | None = None


@dataclass(frozen=True)
class Architecture:
    """Some convolution blocks or a backbone, then dense layers, then the output. Or a user's own.

    Attributes:
        image_shape: height and width of the RGB input.
        filters: width of each convolution block.
        units: width of each hidden dense layer.
        blocks: a plain block is a 3x3 convolution, the activation and 2x2 max pooling. For fast
            ones, see `fastnet`.
    """

    image_shape: tuple[int, int]
    class_count: int
    filters: tuple[int, ...] = ()
    units: tuple[int, ...] = ()
    activation: str = "relu"
    blocks: Literal["plain", "fast"] = "plain"
    backbone: Backbone | None = None
    own: OwnNetwork | None = None

    def __post_init__(self) -> None:
        if min(self.image_shape) < (smallest := 2 ** len(self.filters) + self.is_fast):
            height, width = self.image_shape
            raise ValueError(
                f"{len(self.filters)} convolution blocks need images of at least "
                f"{smallest} pixels a side, and these are {height} x {width}"
            )

    @property
    def is_fast(self) -> bool:
        return self.blocks == "fast"

    @property
    def frozen_backbone(self) -> Backbone | None:
        return self.backbone if self.backbone and not self.backbone.fine_tuned else None

    @property
    def working_pixels(self) -> int:
        """About how large an image is inside the network, for sizing batches."""
        return max(math.prod(self.image_shape), _BACKBONE_PIXELS if self.backbone else 0)

    @property
    def logit_count(self) -> int:
        """Two classes share one logit, as in textbook logistic regression."""
        return 1 if self.class_count == 2 else self.class_count

    @property
    def convolutions(self) -> list[int]:
        """The width of each."""
        return [width for width in self.filters for _ in range(1 + self.is_fast)]

    @property
    def kernel_shapes(self) -> list[tuple[int, ...]]:
        if self.own:
            return [shape for _, shape in self.own.kernels]
        channels = (WHITENED_CHANNELS if self.is_fast else 3, *self.convolutions)
        if self.backbone:
            inputs = self.backbone.feature_count
        elif self.is_fast:
            inputs = channels[-1]
        else:
            inputs = channels[-1] * math.prod(s >> len(self.filters) for s in self.image_shape)
        widths = (inputs, *self.units, self.logit_count)
        return [(3, 3, *pair) for pair in pairwise(channels)] + list(pairwise(widths))

    @property
    def incoming_axes(self) -> list[tuple[int, ...]]:
        """For each kernel, the axes that hold one unit's incoming weights."""
        if self.own and self.own.incoming_axes:
            return list(self.own.incoming_axes)
        return [tuple(range(len(shape) - 1)) for shape in self.kernel_shapes]

    @property
    def layer_names(self) -> list[str]:
        """Of the layers that start from scratch and have a kernel."""
        if self.own:
            return [name for name, _ in self.own.kernels]
        return [
            *(f"conv_{number + 1}" for number in range(len(self.convolutions))),
            *(f"dense_{number + 1}" for number in range(len(self.units))),
            "output",
        ]

    @property
    def parameter_count(self) -> int:
        """Of those layers."""
        return sum(math.prod(shape) + shape[-1] for shape in self.kernel_shapes)

    def kernels(self, weights: Weights) -> dict[str, np.ndarray]:
        return {name: weights[f"{name}/kernel"] for name in self.layer_names}
