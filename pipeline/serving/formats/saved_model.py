"""Writes a SavedModel, and keeps it only if it gives the right answers once reloaded."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fitgap.data.decoding import Framing, decode_pixels, ignoring_warnings
from fitgap.errors import FitgapError
from fitgap.files import replacing
from fitgap.serving.check import checked_answers
from fitgap.serving.encoded import decode
from fitgap.training.batches import SMALLEST_BATCH, Outputs

FILE_TOLERANCE = 0.02  # the pixels should be equal, but the two decoders' libraries may part


def export_saved_model(
    model: keras.Model,
    classes: Sequence[str],
    destination: Path,
    images: np.ndarray,
    probabilities: np.ndarray,
    files: Mapping[str, bytes],
    framing: Framing,
) -> list[str]:
    """Export an answering model on TensorFlow, and return the `files` that it refuses to read.

    Args:
        images, probabilities: some uint8 inputs, and what the export must answer for them.
        files: by name. It must answer for each as prediction does, or refuse it.
    """
    signature = [tf.TensorSpec(model.input_shape, tf.uint8, name="images")]

    @tf.function(input_signature=signature, autograph=False)
    def serve(images: Any) -> dict[str, Any]:
        count = tf.shape(images)[0]
        padded = tf.concat([images, images[: tf.maximum(SMALLEST_BATCH - count, 0)]], axis=0)
        answers = {name: each[:count] for name, each in model(padded, training=False).items()}
        best = tf.argmax(answers["probabilities"], axis=1)
        return {**answers, "label": tf.gather(tf.constant(list(classes)), best)}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="files")], autograph=False)
    def serve_encoded(files: Any) -> dict[str, Any]:
        each = tf.TensorSpec(model.input_shape[1:], tf.uint8)
        with tf.device("CPU"):
            images = tf.map_fn(lambda file: decode(file, framing), files, fn_output_signature=each)
        return serve(images)

    module = tf.Module()
    module.weights = [weight.value for weight in model.weights]
    module.classes = tf.Variable(list(classes), trainable=False)
    signatures = {"serving_default": serve, "encoded": serve_encoded}
    with replacing(destination.resolve()) as draft:
        try:
            options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
            tf.saved_model.save(module, str(draft), signatures, options)
        except tf.errors.OpError as error:  # such as a full disk
            raise OSError(error.message) from error
        loaded = tf.saved_model.load(str(draft))
        with ThreadPoolExecutor(1) as other:  # each signature's first call takes one core a while
            checked = other.submit(_check_images, loaded, classes, images, probabilities)
            refused = _check_files(loaded, files, framing)
        checked.result()
        return refused


def _check_images(
    loaded: Any, classes: Sequence[str], images: np.ndarray, probabilities: np.ndarray
) -> None:
    def runtime(batch: np.ndarray) -> Outputs:
        answers = loaded.signatures["serving_default"](images=batch)
        return {name: each.numpy() for name, each in answers.items()}

    answers = checked_answers(runtime, images, {"probabilities": np.asarray(probabilities)})
    labels = [label.decode() for label in answers["label"]]
    if labels != [classes[best] for best in answers["probabilities"].argmax(axis=1)]:
        raise FitgapError("The export failed its check: its labels name the wrong classes.")


def _check_files(loaded: Any, files: Mapping[str, bytes], framing: Framing) -> list[str]:
    with ignoring_warnings():
        decoded = {name: decode_pixels(content, framing) for name, content in files.items()}
    readable = {name: files[name] for name in files if not isinstance(decoded[name], str)}
    if served := _served(loaded, readable):
        images = np.stack([decoded[name] for name in served])
        wanted = loaded.signatures["serving_default"](images=images)["probabilities"].numpy()
        for (name, answer), own in zip(served.items(), wanted, strict=True):
            if not (error := np.abs(answer - own).max()) <= FILE_TOLERANCE:
                raise FitgapError(
                    f"The export failed its check: for {name}, its encoded signature is "
                    f"{error:.2g} in probability away from fitgap predict."
                )
    return [name for name in files if name not in served]


def _served(loaded: Any, files: Mapping[str, bytes]) -> dict[str, np.ndarray]:
    """The answers for the files that it does not refuse. One refusal fails a whole request."""
    if not files:
        return {}
    try:
        answers = loaded.signatures["encoded"](files=tf.constant([*files.values()]))
    except tf.errors.InvalidArgumentError:
        alone = (_served(loaded, {name: files[name]}) for name in files if len(files) > 1)
        return {name: answer for each in alone for name, answer in each.items()}
    return dict(zip(files, answers["probabilities"].numpy(), strict=True))
