"""Runs a saved model over a stream of images. Importing this loads Keras."""

from collections.abc import Iterable, Iterator

import keras
import numpy as np

from fitgap.data.feed import Batching
from fitgap.models.architecture import Architecture
from fitgap.training.batches import Outputs, in_padded_batches, joined_outputs
from fitgap.training.device.hardware import detect_hardware, exact_float32
from fitgap.training.device.policy import choose_policy
from fitgap.training.device.transforms import inference


class Predictor:
    """Compiles a model whose output is a dict, for batches of one width.

    Args:
        count: about how many images it will be given in all.
        widest: a limit on the width, besides the device's own.
    """

    def __init__(
        self, model: keras.Model, architecture: Architecture, count: int, widest: int = 2**20
    ) -> None:
        policy = choose_policy(detect_hardware(), heavy=True)
        most = min(widest, policy.scoring_width(architecture.working_pixels))
        self.width = Batching.even(max(1, count), most).width
        if architecture.has_foreign_layers:
            example = np.zeros((self.width, *architecture.image_shape, 3), np.uint8)
            policy = policy.for_foreign_layers(model, example, training=False)
        self._program = exact_float32()(inference(model, policy.xla_to_predict(model, count)))

    def batches(self, images: Iterable[np.ndarray]) -> Iterator[Outputs]:
        """Yield the outputs for each batch of some uint8 images."""
        return in_padded_batches(self._program, images, self.width)

    def __call__(self, images: Iterable[np.ndarray]) -> Outputs:
        """Return the outputs for all the images, or nothing if there are none."""
        return joined_outputs(self.batches(images))
