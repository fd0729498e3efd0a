"""Brings some of a model's inner values out as outputs, even from inside a nested model."""

from collections.abc import Callable
from typing import Any

import keras

from fitgap.models.values import Tensor

# Is shown each operation with its input and its output, and names any values that it wants.
Taps = Callable[[Any, Tensor, Tensor], dict[str, Tensor]]


def tapped(model: keras.Model, taps: Taps) -> keras.Model:
    """Return a model that shares the layers of `model`, and whose output is a dict of the taps."""
    found: dict[str, Tensor] = {}

    def call(operation: Any, *inputs: Tensor, **options: Any) -> Tensor:
        outputs = operation(*inputs, **options)
        found.update(taps(operation, inputs[0] if inputs else None, outputs))
        return outputs

    copy = keras.models.clone_model(model, clone_function=lambda each: each, call_function=call)
    return keras.Model(copy.input, found)
