"""Compiling, repeating and differentiating a function, which Keras 3.15 leaves to each backend."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
from keras import ops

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
    function: Callable[..., Any],
    replaced: list[keras.Variable],
    others: list[keras.Variable],
    xla: bool,
) -> Callable[..., Any]:
    """Compile `function` to take values for some of its variables, which it leaves as they are."""
    # JAX would bake the others in as constants, where TensorFlow reads them at each call.
    passed = others if keras.backend.backend() == "jax" else []

    def stateless(values: list[Tensor], *inputs: Tensor) -> Any:
        with keras.StatelessScope(list(zip([*replaced, *passed], values, strict=True))):
            return function(*inputs)

    program = compiled(stateless, xla)
    return lambda values, *inputs: program([*values, *(each.value for each in passed)], *inputs)


def inference(model: keras.Model, xla: bool) -> Callable[[Tensor], Any]:
    """Compile a model's call. Unlike `predict_on_batch`, it does not wait for the device."""
    call = partial(model, training=False)
    return partial(compiled_with_weights(call, [], model.variables, xla), [])


def repeated(train_step: Callable[..., Any], steps: int, *arguments: Any) -> Any:
    """Take a Keras `train_step` on each of the batches that its data joins, in one program."""
    *state, block = arguments  # only JAX passes the state

    def batches() -> Any:
        return keras.tree.map_structure(
            lambda column: ops.reshape(column, (steps, -1, *column.shape[1:])), block
        )

    if keras.backend.backend() == "jax":
        import jax

        def step(state: Any, batch: Any) -> tuple[Any, None]:
            return tuple(map(list, train_step(state, batch)[1])), None

        after, _ = jax.lax.scan(step, state[0], batches()) if steps > 1 else step(state[0], block)
        return {}, after  # with no logs to read, Keras does not wait for the device
    import tensorflow as tf

    def step_at(number: Tensor) -> list[Tensor]:
        train_step(keras.tree.map_structure(lambda each: each[number], batches()))
        return [number + 1]

    if steps > 1:
        tf.while_loop(lambda number: number < steps, step_at, [0])
    else:
        train_step(block)
    return {"steps": tf.constant(float(steps))}  # it must log something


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
