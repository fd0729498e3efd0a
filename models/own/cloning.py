"""Copies a user's network so that it gives logits, and takes our regularisers."""

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
from keras import layers, regularizers

from fitgap.models.keras_internals import sublayers
from fitgap.models.own.anatomy import is_graph, kernel_role, kernels, leaves, output_layer
from fitgap.models.wiring import Wiring

_STOCK_PENALTIES = (regularizers.L1, regularizers.L2, regularizers.L1L2)


def clone(
    template: keras.Model, wiring: Wiring, call: Callable[..., Any] | None = None
) -> keras.Model:
    """Return a copy in which frozen layers have their weights, and the others new ones.

    Args:
        wiring: has the `kernel_regularizer` and `kernel_constraint` to add to each kernel.
        call: connects each of the network's own layers to its inputs.
    """
    output = output_layer(template)

    def copy(layer: keras.Operation, prefix: str = "") -> keras.Operation:
        name = prefix + layer.name
        if not isinstance(layer, layers.Layer):  # an operation, such as the division in x / 255
            return layer.from_config(layer.get_config())
        if is_graph(layer) and layer.trainable_weights:
            return keras.models.clone_model(layer, clone_function=partial(copy, prefix=f"{name}."))
        if layer is template.layers[-1] and layer is not output:
            return layers.Identity(name=layer.name)
        config = layer.get_config()
        if layer is output:
            config["activation"] = None
        for kernel_name, kernel in kernels(name, layer).items():
            added = _regularised(layer, kernel_role(layer, kernel), wiring.for_layer(kernel_name))
            config |= {key: value for key, value in added.items() if key in config}
        made = type(layer).from_config(config)
        made.name = layer.name  # which a custom layer's constructor may drop
        return made

    result = keras.models.clone_model(template, clone_function=copy, call_function=call)
    copies = dict(leaves(result))
    for name, layer in leaves(template):
        _copy_what_is_frozen(layer, copies[name])
    return result


def seeded_clone(template: keras.Model, seed: int) -> keras.Model:
    """Return a copy whose new weights follow from `seed`."""
    state = random.getstate()
    random.seed(seed)  # where Keras's initialisers get their seeds
    try:
        return clone(template, Wiring(stock=True))
    finally:
        random.setstate(state)


def _copy_what_is_frozen(layer: layers.Layer, copy: layers.Layer) -> None:
    """A custom layer may be frozen whole, or only in some of its layers or weights."""
    for part, twin in zip(sublayers(layer), sublayers(copy), strict=True):
        if part.weights and not part.trainable_weights:
            twin.trainable = False
    statistics = {
        id(variable)
        for twin in sublayers(copy)
        if isinstance(twin, layers.BatchNormalization) and twin.trainable
        for variable in twin.weights
    }
    for variable, twin_variable in zip(layer.weights, copy.weights, strict=True):
        if not variable.trainable and id(twin_variable) not in statistics:
            # As a copy, since JAX would share the buffer, and training deletes it.
            twin_variable.assign(variable.numpy())
            twin_variable.trainable = False
    for twin in sublayers(copy):
        if hasattr(twin, "finalize_state"):  # Normalization computes from a copy of its weights
            twin.finalize_state()


def _regularised(layer: layers.Layer, role: str, ours: dict[str, Any]) -> dict[str, Any]:
    """A layer holds one regulariser and one constraint. Where both cannot fit, the user's stays."""
    config = {}
    penalty, theirs = ours["kernel_regularizer"], getattr(layer, f"{role}_regularizer", None)
    if penalty and theirs is None:
        config[f"{role}_regularizer"] = penalty
    elif type(penalty) in _STOCK_PENALTIES and type(theirs) in _STOCK_PENALTIES:
        sums = (sum(float(getattr(x, kind, 0)) for x in (penalty, theirs)) for kind in ("l1", "l2"))
        config[f"{role}_regularizer"] = regularizers.L1L2(*sums)
    if ours["kernel_constraint"] and getattr(layer, f"{role}_constraint", None) is None:
        config[f"{role}_constraint"] = ours["kernel_constraint"]
    return config
