"""Runs a saved model over a stream of images. Importing this loads Keras."""

from collections.abc import Iterable
from itertools import islice

import keras
import numpy as np

from fitgap.models.architecture import Architecture
from fitgap.training.device.hardware import detect_hardware, exact_float32
from fitgap.training.device.policy import choose_policy


def idle_card() -> str:
    """Return why an NVIDIA card is not used, or ""."""
    return detect_hardware().unused


@exact_float32()
def probabilities_for(
    model: keras.Model, architecture: Architecture, images: Iterable[np.ndarray], most: int
) -> np.ndarray:
    """`[n, classes]` for at most `most` images, in batches of one shape."""
    policy = choose_policy(detect_hardware(), heavy=True)
    size = min(most, policy.scoring_width(architecture.working_pixels))
    if architecture.own:
        example = np.zeros((size, *architecture.image_shape, 3), np.uint8)
        policy = policy.for_own_network(model, example, training=False)
    model.compile(jit_compile=policy.xla_to_predict(model, most))
    stream, answers = iter(images), [np.empty((0, model.output_shape[1]), np.float32)]
    while batch := list(islice(stream, size)):
        padded = np.stack(batch + batch[:1] * (size - len(batch)))
        answers.append(model.predict_on_batch(padded)[: len(batch)])
    return np.concatenate(answers)
