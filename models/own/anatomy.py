"""Finds the layers and kernels of a user's Keras model, and names them alike in every copy."""

from collections.abc import Iterator
from typing import Any

import keras
from keras import layers

_NOT_KERNELS = ("bias", "embedding")


def is_graph(layer: Any) -> bool:
    """Say whether it is a Sequential or Functional model. A subclassed one is just a layer."""
    return isinstance(layer, keras.Model) and hasattr(layer, "inputs")


def leaves(model: keras.Model, prefix: str = "") -> Iterator[tuple[str, layers.Layer]]:
    """Yield each layer by name, looking inside nested models: "base.conv"."""
    for layer in model.layers:
        if is_graph(layer):
            yield from leaves(layer, f"{prefix}{layer.name}.")
        else:
            yield prefix + layer.name, layer


def trainable_leaves(model: keras.Model) -> dict[str, layers.Layer]:
    """Return the layers that have something to learn, by name."""
    return {name: layer for name, layer in leaves(model) if layer.trainable_weights}


def output_layer(model: keras.Model) -> layers.Layer:
    """Return the last layer, or the one before a final softmax or sigmoid."""
    *earlier, last = model.layers
    return earlier[-1] if earlier and isinstance(last, layers.Softmax | layers.Activation) else last


def has_kernel(layer: layers.Layer) -> bool:
    """Say whether a layer has a kernel, frozen or not."""
    inner = [leaf for _, leaf in leaves(layer)] if is_graph(layer) else [layer]
    return any(_is_kernel(leaf, variable) for leaf in inner for variable in leaf.weights)


def kernels(name: str, layer: layers.Layer) -> dict[str, keras.Variable]:
    """Return a layer's trainable kernels. A lone one has the layer's name."""
    found = [variable for variable in layer.trainable_weights if _is_kernel(layer, variable)]
    if len(found) == 1:
        return {name: found[0]}
    return {f"{name}.{number}": variable for number, variable in enumerate(found, 1)}


def named_variables(found: dict[str, layers.Layer]) -> dict[str, keras.Variable]:
    """Return all the weights of some layers, with each kernel as "NAME/kernel"."""
    variables = {}
    for name, layer in found.items():
        named = {id(kernel): f"{own}/kernel" for own, kernel in kernels(name, layer).items()}
        for number, variable in enumerate(layer.weights):
            variables[named.get(id(variable), f"{name}/{number}")] = variable
    return variables


def kernel_role(layer: layers.Layer, kernel: keras.Variable) -> str:
    """Return the word that Keras puts before `_regularizer` for this kernel."""
    if hasattr(layer, "depthwise_regularizer") and kernel.name == "kernel":
        return "depthwise"
    return kernel.name.removesuffix("_kernel")


def incoming_axes(layer: layers.Layer, kernel: keras.Variable) -> tuple[int, ...]:
    """Return the axes of `kernel` that hold one unit's incoming weights."""
    *window, inputs, outputs = range(kernel.ndim)
    if kernel_role(layer, kernel) == "depthwise":
        return tuple(window)
    return (*window, outputs if type(layer).__name__.endswith("Transpose") else inputs)


def _is_kernel(layer: layers.Layer, variable: keras.Variable) -> bool:
    """Keras's own layers say which are kernels. In a custom layer, any matrix may be one."""
    if variable.ndim < 2:
        return False
    if type(layer).__module__.startswith("keras."):
        return variable.name.endswith("kernel")
    return not any(word in variable.name for word in _NOT_KERNELS)
