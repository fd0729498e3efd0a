"""What a network consists of, apart from any weights or framework."""

import math
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Architecture:
    """Convolution blocks (3x3, activation, 2x2 max pooling), then dense layers, then the output.

    Attributes:
        image_shape: height and width of the RGB input.
        filters: width of each convolution block.
        units: width of each hidden dense layer.
    """

    image_shape: tuple[int, int]
    class_count: int
    filters: tuple[int, ...] = ()
    units: tuple[int, ...] = ()
    activation: str = "relu"

    def __post_init__(self) -> None:
        if min(self.image_shape) < (smallest := 2 ** len(self.filters)):
            height, width = self.image_shape
            raise ValueError(
                f"{len(self.filters)} convolution blocks need images of at least "
                f"{smallest} pixels a side, and these are {height} x {width}"
            )

    @property
    def logit_count(self) -> int:
        """Two classes share one logit, as in textbook logistic regression."""
        return 1 if self.class_count == 2 else self.class_count

    @property
    def kernel_shapes(self) -> list[tuple[int, ...]]:
        channels = (3, *self.filters)
        pooled_pixels = math.prod(side >> len(self.filters) for side in self.image_shape)
        widths = (pooled_pixels * channels[-1], *self.units, self.logit_count)
        return [(3, 3, *pair) for pair in pairwise(channels)] + list(pairwise(widths))

    @property
    def layer_names(self) -> list[str]:
        return [
            *(f"conv_{number + 1}" for number in range(len(self.filters))),
            *(f"dense_{number + 1}" for number in range(len(self.units))),
            "output",
        ]

    @property
    def parameter_count(self) -> int:
        return sum(math.prod(shape) + shape[-1] for shape in self.kernel_shapes)
