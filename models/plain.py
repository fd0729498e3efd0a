"""The textbook networks: `logistic`, `mlp` and `cnn`."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Self

from fitgap.models.architecture import Architecture, Defaults, ModelError, Options, Problem
from fitgap.models.values import Shape, Tensor

if TYPE_CHECKING:
    from fitgap.models.wiring import Wiring


@dataclass(frozen=True)
class Plain(Architecture):
    """Some convolution blocks, then some dense layers, then the output.

    Attributes:
        filters: the width of each block: a 3x3 convolution, the activation and 2x2 max pooling.
        units: the width of each hidden dense layer.
    """

    takes_any_size = True

    filters: Shape = ()
    units: Shape = ()

    @classmethod
    def plan(cls, options: Options, problem: Problem) -> Self:
        widths = options.widths or cls.defaults.widths
        filters, units = (widths[:-1], widths[-1:]) if cls.has_filters else ((), widths)
        problem.check_size(len(filters), smallest=2 ** len(filters))
        return cls(problem.image_shape, problem.class_count, options.activation, filters, units)

    @property
    def kernel_shapes(self) -> dict[str, Shape]:
        channels = (3, *self.filters)
        flattened = channels[-1] * math.prod(side >> len(self.filters) for side in self.image_shape)
        *hidden, output = pairwise((flattened, *self.units, self.logit_count))
        return {
            **{f"conv_{n}": (3, 3, *pair) for n, pair in enumerate(pairwise(channels), 1)},
            **{f"dense_{n}": pair for n, pair in enumerate(hidden, 1)},
            "output": output,
        }

    @property
    def dropout_sites(self) -> list[Shape]:
        return [*self.kernel_shapes.values()][1:]

    @property
    def multiplications(self) -> int:
        return sum(
            math.prod(shape) * (self.working_pixels // 4**block if len(shape) == 4 else 1)
            for block, shape in enumerate(self.kernel_shapes.values())
        )

    def connect(self, inputs: Tensor, wiring: "Wiring") -> Tensor:
        from keras import layers

        from fitgap.models.pooled_conv import PooledConv

        # Centred pixels train faster. Logistic regression keeps the textbook's pixels / 255.
        scale, offset = (2 / 255, -1) if self.hidden_layers else (1 / 255, 0)
        x = layers.Rescaling(scale, offset, dtype=wiring.dtype)(inputs)
        for site, name in enumerate(self.hidden_layers):
            width = self.kernel_shapes[name][-1]
            options = {"activation": self.activation, **wiring.for_layer(name)}
            if site >= len(self.filters):
                x = layers.Dense(width, **options)(wiring.flat(x))
            elif wiring.stock:
                x = layers.Conv2D(width, 3, padding="same", **options)(x)
                x = layers.MaxPooling2D(dtype=wiring.dtype)(x)
            else:
                x = PooledConv(width, 3, padding="same", **options)(x)
            x = wiring.drop(site, x)
        return wiring.output(x, self.logit_count)


class Logistic(Plain):
    name, defaults = "logistic", Defaults(1e-4)
    is_linear = True

    @classmethod
    def check(cls, options: Options) -> int:
        if options.widths or any(options.dropout or ()):
            raise ModelError("logistic has no hidden layer, so no --widths and no --dropout.")
        return 0


class MLP(Plain):
    name, defaults = "mlp", Defaults(3e-4, widths=(256, 64))

    @classmethod
    def check(cls, options: Options) -> int:
        return cls.count_widths(options, fewest=1)


class CNN(Plain):
    name, defaults = "cnn", Defaults(1e-3, widths=(32, 64, 128, 128))
    is_heavy = has_filters = True
    larger = ("wider --widths", "--model pretrained")

    @classmethod
    def check(cls, options: Options) -> int:
        return cls.count_widths(options, fewest=2)
