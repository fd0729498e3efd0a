"""Compiling and differentiating a function, which Keras 3.15 leaves to each backend."""

from collections.abc import Callable
from typing import Any

import keras

from fitgap.models.tunable import Tensor


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    if keras.backend.backend() == "jax":
        import jax

        return jax.jit(function)
    import tensorflow as tf

    return tf.function(function, autograph=False)


def gradient(function: Callable[[list[Tensor]], Tensor], at: list[Tensor]) -> list[Tensor]:
    if keras.backend.backend() == "jax":
        import jax

        return jax.grad(function)(at)
    import tensorflow as tf

    return tf.gradients(function(at), at)


def xla_can_compile(network: keras.Layer, example: Tensor, training: bool) -> bool:
    """Whether XLA has every operation of a network, and in training of its gradient too."""
    if not all(layer.supports_jit for layer in network._flatten_layers()):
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


def fuse(owner: object, method: str) -> None:
    """Have XLA compile one method, which then makes one pass over memory in place of a dozen."""
    import tensorflow as tf

    original = getattr(owner, method)

    def fused(*arguments: Any, **named: Any) -> Any:
        call = tf.function(lambda: original(*arguments, **named), jit_compile=True, autograph=False)
        return call()

    setattr(owner, method, fused)


def fuse_normalisation(layer: keras.layers.BatchNormalization) -> None:
    """Give one of fastnet's normalisations to TensorFlow's own kernel, which Keras does not use."""
    import tensorflow as tf

    def call(inputs: Tensor, training: bool | None = None, mask: None = None) -> Tensor:
        running = (layer.moving_mean, layer.moving_variance)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs,
            tf.ones(inputs.shape[-1]),
            layer.beta.value,
            *(each.value for each in running),
            epsilon=layer.epsilon,
            is_training=bool(training),
        )
        if training:
            count = inputs.shape[:-1].num_elements()
            # Keras's variance divides by the count, and this kernel's by one less.
            for each, new in zip(running, (mean, variance * (1 - 1 / count)), strict=True):
                each.assign(layer.momentum * each + (1 - layer.momentum) * new)
        return outputs

    layer.call = call
