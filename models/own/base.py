"""Tells a pretrained base, whose weights a user means to fine-tune, from the head on top of it."""

from itertools import product
from typing import Any

import keras
import numpy as np
from keras import initializers, layers

from fitgap.models.keras_internals import sublayers
from fitgap.models.own.anatomy import has_kernel, leaves, output_layer, trainable_leaves

_STARTED_AT_CONSTANTS = ("bias", "beta", "gamma", "moving_mean")
_CONSTANTS = (initializers.Zeros, initializers.Ones, initializers.Constant)


def base_layers(model: keras.Model) -> dict[str, layers.Layer]:
    """Return the trainable layers below the head, which is the model's own Dense layers.

    A trained Dense layer under an untrained output was trained for another task, so it is base.
    """
    output = output_layer(model)

    def is_head(layer: layers.Layer) -> bool:
        is_own_dense = isinstance(layer, layers.Dense) and layer in model.layers
        return is_own_dense and (_looks_trained(output) or not _looks_trained(layer))

    return {name: x for name, x in trainable_leaves(model).items() if not is_head(x)}


def unfrozen_for_fine_tuning(model: keras.Model) -> list[str]:
    """Return the layers that seem to be pretrained, and not trained on the user's own images.

    A model that was trained whole, with nothing nested and nothing frozen, has none.
    """
    frozen = [name for name, x in leaves(model) if has_kernel(x) and not x.trainable_weights]
    is_transfer = bool(frozen) or not _looks_trained(output_layer(model))

    def is_pretrained(name: str, layer: layers.Layer) -> bool:
        if layer in model.layers:
            return is_transfer and _looks_trained(layer)
        outer = name.partition(".")[0]
        return _looks_trained(layer) or any(other.startswith(f"{outer}.") for other in frozen)

    return [name for name, layer in base_layers(model).items() if is_pretrained(name, layer)]


def _looks_trained(layer: layers.Layer) -> bool:
    """Whether a weight that starts at a constant has left it. Kernels start at random."""
    for part, name in product(sublayers(layer), _STARTED_AT_CONSTANTS):
        start: Any = getattr(part, f"{name}_initializer", None)
        variable = getattr(part, name, None) if isinstance(start, _CONSTANTS) else None
        if variable is not None and not np.allclose(variable, start(())):
            return True
    return False
