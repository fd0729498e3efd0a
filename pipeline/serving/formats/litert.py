"""LiteRT, for phones and small computers. Its one signature takes one image a call."""

import re
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import keras
import loky
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tensorflow.lite.python.convert_phase import ConverterError

from fitgap.errors import FitgapError, some
from fitgap.framework import silenced
from fitgap.serving.formats import Runtime
from fitgap.serving.formats.graph import traced
from fitgap.training.batches import joined_outputs


def convert(model: keras.Model, int8: bool = False) -> bytes:
    """Return the file for an answering model."""
    holder = tf.Module()
    holder.weights = [weight.value for weight in model.weights]
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced(model, 1)], holder)
    if int8:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    try:
        with silenced(), redirect_stdout(StringIO()):
            return bytes(converter.convert())
    except ConverterError as error:
        lacking = sorted(set(re.findall(r"'tf\.(\w+)' op", str(error))))
        cause = f"it lacks {some(lacking)}" if lacking else str(error).partition("\n")[0][:300]
        raise FitgapError(f"LiteRT cannot hold this network: {cause}.") from error


def quantised(model: keras.Model, samples: np.ndarray) -> Iterator[bytes]:
    """Yield the file with int8 weights. The runtime rounds each layer's inputs as they come."""
    yield convert(model, int8=True)


def load(file: Path) -> Runtime:
    """Open a file in LiteRT's interpreter."""
    with silenced():
        interpreter = Interpreter(str(file), num_threads=loky.cpu_count())
        signature = interpreter.get_signature_runner()
        interpreter.allocate_tensors()
    return lambda images: joined_outputs(signature(images=image[None]) for image in images)
