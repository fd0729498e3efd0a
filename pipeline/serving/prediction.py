"""Runs a saved model over a stream of images. Importing this loads Keras."""

from collections.abc import Iterable

import keras
import numpy as np

from fitgap.models.architecture import Architecture
from fitgap.training.batches import in_padded_batches
from fitgap.training.device.hardware import detect_hardware, exact_float32
from fitgap.training.device.policy import choose_policy


@exact_float32()
def probabilities_for(
    model: keras.Model, architecture: Architecture, images: Iterable[np.ndarray], most: int
) -> np.ndarray:
    """Return the `[n, classes]` probabilities of at most `most` images."""
    policy = choose_policy(detect_hardware(), heavy=True)
    size = min(most, policy.scoring_width(architecture.working_pixels))
    if architecture.has_foreign_layers:
        example = np.zeros((size, *architecture.image_shape, 3), np.uint8)
        policy = policy.for_foreign_layers(model, example, training=False)
    model.compile(jit_compile=policy.xla_to_predict(model, most))
    nothing = np.empty((0, architecture.class_count), np.float32)
    return np.concatenate([nothing, *in_padded_batches(model.predict_on_batch, images, size)])
