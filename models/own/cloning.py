"""Copies a user's network so that it gives logits, and takes our regularisers."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import keras
from keras import layers, regularizers

from fitgap.models.own.anatomy import kernel_role, kernels, leaves, output_layer

KernelOptions = Mapping[str, Mapping[str, Any]]


def clone(
    template: keras.Model, options: KernelOptions, call: Callable[..., Any] | None = None
) -> keras.Model:
    """Return a copy in which frozen layers have their weights, and the others new ones.

    Args:
        options: the `kernel_regularizer` and `kernel_constraint` to add, by kernel name.
        call: connects each of the network's own layers to its inputs.
    """
    output = output_layer(template)

    def copy(layer: layers.Layer, prefix: str = "") -> layers.Layer:
        name = prefix + layer.name
        if isinstance(layer, keras.Model) and layer.trainable_weights and hasattr(layer, "inputs"):
            return keras.models.clone_model(layer, clone_function=partial(copy, prefix=f"{name}."))
        if layer is template.layers[-1] and layer is not output:
            return layers.Identity(name=layer.name)
        config = layer.get_config()
        if layer is output:
            config["activation"] = None
        for kernel_name, kernel in kernels(name, layer).items():
            added = _regularised(layer, kernel_role(layer, kernel), options.get(kernel_name, {}))
            config |= {key: value for key, value in added.items() if key in config}
        return type(layer).from_config(config)

    result = keras.models.clone_model(template, clone_function=copy, call_function=call)
    copies = dict(leaves(result))
    for name, layer in leaves(template):
        if layer.weights and not layer.trainable_weights:
            copies[name].set_weights(layer.get_weights())
            copies[name].trainable = False
            if hasattr(layer, "finalize_state"):  # Normalization computes from a copy of them
                copies[name].finalize_state()
    return result


def _regularised(layer: layers.Layer, role: str, ours: Mapping[str, Any]) -> dict[str, Any]:
    """A layer holds one regulariser and one constraint. Where both cannot fit, the user's stays."""
    config = {}
    penalty, theirs = ours.get("kernel_regularizer"), getattr(layer, f"{role}_regularizer", None)
    if penalty and theirs is None:
        config[f"{role}_regularizer"] = penalty
    elif penalty and type(theirs) in (regularizers.L1, regularizers.L2, regularizers.L1L2):
        sums = (sum(float(getattr(x, kind, 0)) for x in (penalty, theirs)) for kind in ("l1", "l2"))
        config[f"{role}_regularizer"] = regularizers.L1L2(*sums)
    if "kernel_constraint" in ours and getattr(layer, f"{role}_constraint", None) is None:
        config[f"{role}_constraint"] = ours["kernel_constraint"]
    return config
