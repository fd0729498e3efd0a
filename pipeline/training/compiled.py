"""The two Keras models that get compiled: one trains the network, the other scores it."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from fitgap.augment import RandomWarp
from fitgap.data.store import Images
from fitgap.models.tunable import Tensor
from fitgap.training.device import Policy


class ImageTable(keras.layers.Layer):
    """Keeps a set that fits on the device, so that a batch is only a list of positions.

    For a larger set a batch is the images themselves, and this passes them through.
    """

    def __init__(self, images: Images, policy: Policy) -> None:
        super().__init__()
        self.streamed = None if math.prod(images.shape) <= policy.resident_bytes else images
        self.pixels_per_image = images.shape[1] * images.shape[2]
        if self.streamed is None:
            self.pixels = keras.Variable(images[:], dtype="uint8", trainable=False)
        self.built = True

    def inputs_for(self, positions: np.ndarray) -> np.ndarray:
        return positions.astype(np.int32) if self.streamed is None else self.streamed[positions]

    def call(self, inputs: Tensor) -> Tensor:
        return ops.take(self.pixels, inputs, axis=0) if self.streamed is None else inputs


class Learner(keras.Model):
    """Fetch, augment, classify: what `fit` trains."""

    def __init__(self, table: ImageTable, warp: RandomWarp | None, network: Any) -> None:
        super().__init__(dtype=network.dtype_policy)
        self.table, self.warp, self.network = table, warp, network
        self.built = True

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        images = self.table(inputs)
        if self.warp is not None:
            images = self.warp(images, training=training)
        return self.network(ops.cast(images, self.compute_dtype), training=training)


class Scorer(keras.Model):
    """Runs a network in inference mode, in batches of one shape.

    Args:
        smallest: the size of the smallest set to be scored, which bounds the padding.
    """

    def __init__(self, table: ImageTable, network: Any, policy: Policy, smallest: int) -> None:
        super().__init__()
        self.table, self.network = table, network
        widest = max(1, policy.pixels_per_scoring_batch // table.pixels_per_image)
        self.width = math.ceil(smallest / math.ceil(smallest / widest))
        self.built = True
        self.compile(jit_compile=policy.xla)

    def call(self, inputs: Tensor) -> Tensor:
        return self.network(ops.cast(self.table(inputs), self.network.compute_dtype))

    def outputs_for(self, positions: np.ndarray) -> np.ndarray:
        batches = np.resize(positions, (math.ceil(len(positions) / self.width), self.width))
        outputs = [self.predict_on_batch(self.table.inputs_for(batch)) for batch in batches]
        return np.concatenate(outputs)[: len(positions)]
