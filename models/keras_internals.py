"""All that fitgap uses of Keras's private names. A test fails if Keras changes any of them."""

from typing import Any

import keras


def sublayers(layer: keras.Layer) -> list[keras.Layer]:
    """Return a layer and all the layers inside it, in an order that its copies share."""
    return layer._flatten_layers()


def variable_index(optimizer: keras.Optimizer, variable: Any) -> int:
    """Return the place of a variable, or any replica of it, among those that are optimised."""
    return optimizer._get_variable_index(variable)


def moments(adam: keras.optimizers.Adam, variable: Any) -> tuple[keras.Variable, keras.Variable]:
    """Return Adam's running means of a variable's gradient and of its square."""
    index = variable_index(adam, variable)
    return adam._momentums[index], adam._velocities[index]
