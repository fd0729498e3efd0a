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
        self.network.trainable = self.is_on = False
        self.built = True

    def start(self, live: TunableNetwork, share: float) -> None:
        self.network.restore(live.snapshot())
        self.share.value.assign(float(share))
        self.steps.value.assign(0.0)
        self.is_on = bool(share)

    def follow(self, live: TunableNetwork) -> None:
        rate = 1 / (1 + self.share.value * self.steps.value)
        for name, own in self.network.state.items():
            own.assign(own + rate * (live.state[name] - own))
        self.steps.value.assign_add(1.0)
