"""Inverted dropout, with a new mask for each image."""

import keras
from keras import ops

from fitgap.models.regularisers.rules import Hyperparameter
from fitgap.models.values import Tensor


class TunableDropout(keras.layers.Dropout):
    """Keras's Dropout, with a `rate` that can be set while a compiled step stays the same.

    Make it with a rate above 0, or Keras gives it no seed generator.
    """

    @property
    def rate(self) -> float:
        return float(self._rate)

    @rate.setter
    def rate(self, rate: float) -> None:
        if not hasattr(self, "_rate"):  # Keras's constructor sets it, and then allows no new state
            self._rate = Hyperparameter()
        self._rate.assign(rate)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        rate = self._rate.value
        draws = keras.random.uniform(ops.shape(inputs), dtype="float32", seed=self.seed_generator)
        kept = ops.cast(draws >= rate, inputs.dtype)
        return inputs * (kept * ops.cast(1 / (1 - rate), inputs.dtype))
