"""The two Keras models that get compiled: one trains the network, the other scores it."""

import math

import keras
import numpy as np
from keras import ops

from fitgap.augment import Augmenter
from fitgap.data.feed import Batching
from fitgap.data.store import Images
from fitgap.models.averaging import Average
from fitgap.models.networks import TunableNetwork
from fitgap.models.tunable import Dial, Tensor
from fitgap.training.device import Policy


class ImageTable(keras.layers.Layer):
    """Keeps a set that fits on the device, so that a batch is only a list of positions.

    For a larger set a batch is the images themselves, and this passes them through.
    """

    def __init__(self, images: Images, policy: Policy) -> None:
        super().__init__()
        self.streamed = None if len(images) * images[0].nbytes <= policy.resident_bytes else images
        self.pixels_per_image = images[0].size // 3
        if self.streamed is None:
            self.pixels = keras.Variable(images[:], dtype=images[0].dtype.name, trainable=False)
        self.built = True

    def inputs_for(self, positions: np.ndarray) -> np.ndarray:
        return positions.astype(np.int32) if self.streamed is None else self.streamed[positions]

    def call(self, inputs: Tensor) -> Tensor:
        return ops.take(self.pixels, inputs, axis=0) if self.streamed is None else inputs


class Learner(keras.Model):
    """Fetch, augment, classify and add the loss: what `fit` trains, on a feed's batches.

    Attributes:
        smoothing: the share of each label that is spread over all the classes.
    """

    def __init__(
        self,
        table: ImageTable,
        augmenter: Augmenter,
        network: TunableNetwork,
        average: Average | None,
    ) -> None:
        super().__init__(dtype="float32")
        self.table, self.augmenter, self.network, self.average = table, augmenter, network, average
        self.smoothing = Dial()
        self.built = True

    @property
    def kept(self) -> TunableNetwork:
        """The network that is scored, snapshotted and exported."""
        return self.average.network if self.average and self.average.is_on else self.network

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
        images, targets = self.augmenter(self.table(inputs), targets, turns)
        if self.average is not None:
            self.average.follow(self.network)
        logits = self.network(images, training=training)
        self.add_loss(-ops.mean(ops.sum(targets * ops.log_softmax(logits), axis=1)))
        return logits


class Scorer(keras.Model):
    """Runs a network in inference mode, in batches of one shape.

    Args:
        smallest: the size of the smallest set to be scored, which bounds the padding.
        mirrored: show it the mirror images.
    """

    def __init__(
        self,
        table: ImageTable,
        network: TunableNetwork,
        policy: Policy,
        smallest: int,
        mirrored: bool = False,
    ) -> None:
        super().__init__()
        self.table, self.network, self.mirrored = table, network, mirrored
        architecture = network.architecture
        pixels = (
            table.pixels_per_image if architecture.frozen_backbone else architecture.working_pixels
        )
        widest = max(1, policy.pixels_per_scoring_batch // pixels)
        self.width = Batching.even(smallest, widest, policy.replicas).width
        self.built = True
        self.compile(jit_compile=policy.xla)

    def call(self, inputs: Tensor) -> Tensor:
        images = self.table(inputs)
        return self.network(ops.flip(images, axis=2) if self.mirrored else images)

    def outputs_for(self, positions: np.ndarray) -> np.ndarray:
        batches = np.resize(positions, (math.ceil(len(positions) / self.width), self.width))
        outputs = [self.predict_on_batch(self.table.inputs_for(batch)) for batch in batches]
        return np.concatenate(outputs)[: len(positions)]
