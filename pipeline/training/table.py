"""The images, on the device if they fit."""

import keras
import numpy as np

from fitgap.data.store import Images
from fitgap.models.tunable import Tensor
from fitgap.training.device.policy import Policy
from fitgap.training.device.resident import copy_to_device, read_rows


class ImageTable(keras.layers.Layer):
    """Keeps a set that fits on the device, so that a batch is only a list of positions.

    For a larger set a batch is the images themselves, and this passes them through.
    """

    def __init__(self, images: Images, policy: Policy) -> None:
        super().__init__()
        self.streamed = None if len(images) * images[0].nbytes <= policy.resident_bytes else images
        self.pixels_per_image = images[0].size // 3
        if self.streamed is None:
            self.pixels = copy_to_device(images)
        self.built = True

    def inputs_for(self, positions: np.ndarray) -> np.ndarray:
        return positions.astype(np.int32) if self.streamed is None else self.streamed[positions]

    def call(self, inputs: Tensor) -> Tensor:
        return read_rows(self.pixels, inputs) if self.streamed is None else inputs
