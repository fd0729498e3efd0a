"""Compiling and differentiating a function, which Keras 3.15 leaves to each backend."""

from collections.abc import Callable
from typing import Any

import keras

from fitgap.models.keras_internals import sublayers
from fitgap.models.values import Tensor


def compiled(function: Callable[..., Any], xla: bool = False) -> Callable[..., Any]:
    """Return `function` as one program. JAX always uses XLA."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.jit(function)
    import tensorflow as tf

    return tf.function(function, autograph=False, jit_compile=xla or None)


def compiled_with_weights(
    function: Callable[[Tensor], Tensor],
    replaced: list[keras.Variable],
    others: list[keras.Variable],
    xla: bool,
) -> Callable[[list[Tensor], Tensor], Tensor]:
    """Compile `function` to take values for some of its variables, which it leaves as they are."""
    # JAX would bake the others in as constants, where TensorFlow reads them at each call.
    passed = others if keras.backend.backend() == "jax" else []

    def stateless(values: list[Tensor], inputs: Tensor) -> Tensor:
        with keras.StatelessScope(list(zip([*replaced, *passed], values, strict=True))):
            return function(inputs)

    program = compiled(stateless, xla)
    return lambda values, inputs: program([*values, *(each.value for each in passed)], inputs)


def gradient(function: Callable[[list[Tensor]], Tensor], at: list[Tensor]) -> list[Tensor]:
    """Return the gradient of a scalar function, inside a compiled one."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.grad(function)(at)
    import tensorflow as tf

    return tf.gradients(function(at), at)


def xla_can_compile(network: keras.Layer, example: Tensor, training: bool) -> bool:
    """Say whether XLA has every operation of a network, and in training of its gradient too."""
    if not all(layer.supports_jit for layer in sublayers(network)):
        return False
    if keras.backend.backend() == "jax":
        return True
    import tensorflow as tf

    def step(inputs: Tensor) -> Any:
        outputs = network(inputs, training=training)
        variables = [variable.value for variable in network.trainable_variables]
        return tf.gradients(outputs, variables) if training else outputs

    try:  # this translates it, and runs nothing
        function = tf.function(step, jit_compile=True, autograph=False)
        function.experimental_get_compiler_ir(tf.convert_to_tensor(example))("hlo")
    except (ValueError, tf.errors.OpError):
        return False
    return True
