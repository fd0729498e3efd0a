"""The plain family's convolution block, as one layer that is quicker to train."""

from typing import Any

from keras import layers, ops

from fitgap.models.values import Tensor


@ops.custom_gradient
def _with_bias_gradient(biased: Tensor, bias: Tensor) -> Any:
    """Return `biased` as it is, and give `bias` the gradient that it would get if added here."""
    return biased, lambda upstream: (upstream, ops.sum(upstream, axis=(0, 1, 2)))


class PooledConv(layers.Conv2D):
    """Convolution, bias, activation and 2x2 max pooling.

    The convolution adds the bias for nothing. In training, the activation and the bias's gradient
    wait until after the pooling: the same for any rising activation, on a quarter of the values.
    """

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return ops.max_pool(super().call(inputs), pool_size=2, strides=2)
        bias = ops.convert_to_tensor(self.bias)
        biased = ops.add(self.convolution_op(inputs, self.kernel), ops.stop_gradient(bias))
        return self.activation(
            _with_bias_gradient(ops.max_pool(biased, pool_size=2, strides=2), bias)
        )

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        count, height, width, _ = input_shape
        return count, height // 2, width // 2, self.filters
