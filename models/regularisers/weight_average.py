"""Weight averaging, inside the training step."""

import keras
from keras import ops

from fitgap.models.regularisers.rules import Hyperparameter
from fitgap.models.values import Weights


class WeightAverage(keras.layers.Layer):
    """Keeps in `means` a running average of some variables, normalisation statistics included.

    Its memory is a share of the steps so far, so one setting suits a run of any length.
    """

    def __init__(self, live: Weights) -> None:
        super().__init__(dtype="float32")
        self.means = {
            name: self.add_weight(each.shape, "zeros", each.dtype, trainable=False, autocast=False)
            for name, each in live.items()
        }
        self.share, self.steps = Hyperparameter(), Hyperparameter()
        self.is_behind = Hyperparameter()  # 1 if `means` lacks the latest step, else 0
        self.built = True

    def start(self, live: Weights, share: float) -> None:
        """Begin again from the weights as they are. With a share of 0 it goes unused."""
        for name, mean in self.means.items():
            mean.assign(live[name].numpy())
        self.share.assign(share)
        self.steps.assign(0)
        self.is_behind.assign(0)

    def before_step(self, live: Weights) -> None:
        """Take in the last step, and note that another follows."""
        for name, mean in self._caught_up(live).items():
            self.means[name].assign(mean)
        self.steps.value.assign(self.steps.value + self.is_behind.value)
        self.is_behind.assign(1)

    def result(self, live: Weights) -> Weights:
        """Return the average up to the latest step, or with a share of 0 the live weights."""
        means = self._caught_up(live)
        is_on = ops.convert_to_tensor(self.share.value) > 0
        return {n: ops.where(is_on, means[n], ops.convert_to_tensor(live[n])) for n in means}

    def _caught_up(self, live: Weights) -> Weights:
        rate = self.is_behind.value / (1 + self.share.value * self.steps.value)
        return {name: mean + rate * (live[name] - mean) for name, mean in self.means.items()}
