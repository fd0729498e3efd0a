"""Muon for convolution filters, and Adam for the rest. Keras's Muon leaves filters to Adam."""

from typing import Any

import keras
from keras import ops

from fitgap.models.keras_internals import moments
from fitgap.models.values import Tensor

_MOMENTUM = 0.8
_ADAM_SHARE = 0.025  # of the rate, for dense kernels
_BIAS_SHARE = 0.25
# The quintic of Keras's own Muon. It draws singular values towards 1 quickly, if only roughly.
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 3


def orthogonalised(matrix: Tensor, dtype: str = "float32") -> Tensor:
    """Draw a tall matrix's singular values towards 1, by Newton-Schulz iteration."""
    a, b, c = _QUINTIC
    x = ops.cast(matrix / (_norm(matrix) + 1e-12), dtype)
    for _ in range(_ITERATIONS):
        gram = ops.matmul(ops.transpose(x), x)
        x = a * x + ops.matmul(x, b * gram + c * ops.matmul(gram, gram))
    return ops.cast(x, "float32")


class FilterMuon(keras.optimizers.Adam):
    """Each step rotates a layer's filters by about the rate, in radians, and keeps their norm."""

    precision: str

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        if len(variable.shape) != 4:
            super().update_step(gradient, variable, self.adam_rate(variable, learning_rate))
            return
        momentum, _ = moments(self, variable)
        velocity = _MOMENTUM * momentum + gradient
        self.assign(momentum, velocity)
        nesterov = ops.reshape(gradient + _MOMENTUM * velocity, (-1, variable.shape[-1]))
        direction = ops.reshape(orthogonalised(nesterov, self.precision), variable.shape)
        size = _norm(variable)
        moved = variable - direction * (learning_rate * size / (_norm(direction) + 1e-12))
        self.assign(variable, moved * (size / (_norm(moved) + 1e-12)))

    def adam_rate(self, variable: Any, learning_rate: Tensor) -> Tensor:
        """Return the rate for a variable that is left to Adam."""
        return learning_rate * (_BIAS_SHARE if len(variable.shape) == 1 else _ADAM_SHARE)

    def filter_step_size(self, variable: Any, learning_rate: Tensor) -> Tensor:
        """Return how far a unit of gradient moves a filter's weights, on average."""
        gradient = (1 - _MOMENTUM) * _norm(moments(self, variable)[0])
        return learning_rate * _norm(variable) / (gradient + self.epsilon)


def _norm(values: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(values * values))
