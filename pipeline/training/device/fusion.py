"""Quicker forms of the light parts of a TensorFlow step that XLA does not compile whole."""

from collections.abc import Callable
from typing import Any

import keras

from fitgap.models.regularisers.dropout import TunableDropout
from fitgap.models.values import Tensor
from fitgap.training.device.transforms import compiled


def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """Have XLA compile one part, which then makes one pass over memory in place of a dozen."""
    return lambda *arguments: compiled(lambda: function(*arguments), xla=True)()


class SkippedDropout(TunableDropout):
    """Draws no mask at rate 0. A GPU would lose more by waiting for the host to branch."""

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        drop = super().call
        return keras.ops.cond(self._rate.value > 0, lambda: drop(inputs, True), lambda: inputs)


class FusedBatchNormalization(keras.layers.BatchNormalization):
    """Normalises images in TensorFlow's own kernel, which Keras does not use."""

    def call(self, inputs: Tensor, training: bool | None = None, mask: None = None) -> Tensor:
        import tensorflow as tf

        running = (self.moving_mean, self.moving_variance)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs,
            self.gamma.value if self.scale else tf.ones(inputs.shape[-1]),
            self.beta.value,
            *(each.value for each in running),
            epsilon=self.epsilon,
            is_training=bool(training),
        )
        if training:
            count = inputs.shape[:-1].num_elements()
            # Keras's variance divides by the count, and this kernel's by one less.
            for each, new in zip(running, (mean, variance * (1 - 1 / count)), strict=True):
                each.assign(self.momentum * each + (1 - self.momentum) * new)
        return outputs
