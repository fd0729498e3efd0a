"""The Keras model that is compiled and fitted."""

import keras
from keras import ops

from fitgap.augment import Augmenter
from fitgap.models.averaging import Average
from fitgap.models.networks import TunableNetwork
from fitgap.models.tunable import Dial, Tensor
from fitgap.training.table import ImageTable


class Learner(keras.Model):
    """Fetch, augment, classify and add the loss: what `fit` trains, on a feed's batches.

    Args:
        augments_bytes: if false, images become float32 first. Only XLA can gather bytes on a GPU.

    Attributes:
        smoothing: the share of each label that is spread over all the classes.
    """

    def __init__(
        self,
        table: ImageTable,
        augmenter: Augmenter,
        network: TunableNetwork,
        average: Average | None,
        augments_bytes: bool,
    ) -> None:
        super().__init__(dtype="float32")
        self.table, self.augmenter, self.network, self.average = table, augmenter, network, average
        self.augments_bytes = augments_bytes
        self.smoothing = Dial()
        self.built = True

    @property
    def kept(self) -> TunableNetwork:
        """The network that is scored, snapshotted and exported."""
        return self.average.network if self.average and self.average.is_on else self.network

    def finish_epoch(self) -> None:
        """Bring `kept` up to date with the last step."""
        if self.average and self.average.is_on:
            self.average.catch_up(self.network)

    @property
    def resumable(self) -> list[keras.Variable]:
        """All that changes in a run: weights, random state and the optimiser's own."""
        images = {id(variable) for variable in self.table.variables}
        return [v for v in (*self.variables, *self.optimizer.variables) if id(v) not in images]

    def call(self, batch: tuple[Tensor, ...], training: bool = False) -> Tensor:
        inputs, turns, labels, weights = batch
        classes = self.network.architecture.class_count
        truth = ops.one_hot(labels, classes, dtype="float32")
        # The weights go in before any mixing, so that each label keeps its own.
        targets = (truth + self.smoothing.value * (1 / classes - truth)) * weights[:, None]
        images = self.table(inputs)
        if not self.augments_bytes:
            images = ops.cast(images, "float32")
        images, targets = self.augmenter(images, targets, turns)
        if self.average is not None:
            self.average.before_step(self.network)
        logits = self.network(images, training=training)
        self.add_loss(-ops.mean(ops.sum(targets * ops.log_softmax(logits), axis=1)))
        return logits
