"""What differs between the training network and the stock one, for whoever connects the layers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import keras
from keras import layers, ops

from fitgap.models.architecture import Architecture
from fitgap.models.values import Tensor


@dataclass(frozen=True)
class Wiring:
    """The regularisers and the kinds of layer that a network is connected from.

    Attributes:
        stock: whether only Keras's own classes may be used.
        penalties, constraints: by layer name.
        dropouts: by their place among the architecture's dropout sites.
    """

    stock: bool
    dtype: Any = "float32"
    penalties: Mapping[str, keras.Regularizer] = field(default_factory=dict)
    constraints: Mapping[str, keras.constraints.Constraint] = field(default_factory=dict)
    dropouts: Mapping[int, layers.Dropout] = field(default_factory=dict)
    normalisation: type[layers.BatchNormalization] = layers.BatchNormalization

    def logits(self, architecture: Architecture, inputs: Tensor) -> Tensor:
        """Connect the architecture's layers to `inputs`, and return logits `[n, classes]`."""
        outputs = architecture.connect(inputs, self)
        # The softmax of (0, z) is the sigmoid of z, so two classes need no other special case.
        return ops.pad(outputs, [[0, 0], [1, 0]]) if outputs.shape[1] == 1 else outputs

    def for_layer(self, name: str) -> dict[str, Any]:
        """Return the keywords for a Dense or Conv2D layer of this name."""
        return {
            "name": name,
            "dtype": self.dtype,
            # Each run draws its own kernels, so a draw here would only be compiled for nothing.
            "kernel_initializer": "glorot_uniform" if self.stock else "zeros",
            "kernel_regularizer": self.penalties.get(name),
            "kernel_constraint": self.constraints.get(name),
        }

    def drop(self, site: int, x: Tensor) -> Tensor:
        """Apply the dropout of a site, if it has any."""
        return self.dropouts[site](x) if site in self.dropouts else x

    def flat(self, x: Tensor) -> Tensor:
        """Give each image one axis."""
        return layers.Flatten(dtype=self.dtype)(x) if len(x.shape) > 2 else x

    def output(self, x: Tensor, units: int) -> Tensor:
        """Apply the last layer, which is always in float32."""
        return layers.Dense(units, **self.for_layer("output") | {"dtype": "float32"})(self.flat(x))
