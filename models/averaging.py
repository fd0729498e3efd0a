"""Weight averaging, inside the training step."""

import keras

from fitgap.models.networks import TunableNetwork
from fitgap.models.tunable import Dial


class Average(keras.layers.Layer):
    """Keeps in `network` a running average of another, normalisation statistics included.

    Its memory is a share of the steps so far, so one setting suits a run of any length.
    """

    def __init__(self, network: TunableNetwork) -> None:
        super().__init__(dtype="float32")
        self.network, self.share, self.steps = network, Dial(), Dial()
        self.is_behind = Dial()  # 1 if a step has been taken that the average lacks, else 0
        self.network.trainable = self.is_on = False
        self.built = True

    def start(self, live: TunableNetwork, share: float) -> None:
        self.network.restore(live.snapshot())
        self.share.value.assign(float(share))
        self.steps.value.assign(0.0)
        self.is_behind.value.assign(0.0)
        self.is_on = bool(share)

    def before_step(self, live: TunableNetwork) -> None:
        self.catch_up(live)
        self.is_behind.value.assign(1.0)

    def catch_up(self, live: TunableNetwork) -> None:
        """Take in the latest step, unless that is done. Call it before the average is read."""
        rate = self.is_behind.value / (1 + self.share.value * self.steps.value)
        for name, own in self.network.state.items():
            own.assign(own + rate * (live.state[name] - own))
        self.steps.value.assign(self.steps.value + self.is_behind.value)
        self.is_behind.value.assign(0.0)
