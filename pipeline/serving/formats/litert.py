"""LiteRT, for phones and small computers. Its one signature takes one image a call."""

import math
import re
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from itertools import compress
from pathlib import Path
from typing import Any

import keras
import loky
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils
from tensorflow.lite.python.convert_phase import ConverterError

from fitgap.errors import FitgapError, some
from fitgap.framework import silenced
from fitgap.serving.formats import Runtime, stay_in_float
from fitgap.serving.formats.graph import traced
from fitgap.training.batches import joined_outputs

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")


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
    # The converter rounds every kernel, so the smallest are put back from the float32 file.
    plain, rounded = (
        flatbuffer_utils.read_model_from_bytearray(bytearray(convert(model, int8)))
        for int8 in (False, True)
    )
    originals, kernels = _filters(plain), _filters(rounded)
    sizes = [math.prod(kernel.shape) for kernel in kernels.values()]
    for name in compress(kernels, stay_in_float(sizes)):
        kernel, original = kernels[name], originals[name]
        kernel.type, kernel.quantization, kernel.buffer = original.type, None, len(rounded.buffers)
        rounded.buffers.append(plain.buffers[original.buffer])
    yield bytes(flatbuffer_utils.convert_object_to_bytearray(rounded))


def _filters(file: Any) -> dict[bytes, Any]:
    """The kernel of each convolution, by the name of its output."""
    graph = file.subgraphs[0]
    return {
        graph.tensors[operator.outputs[0]].name: graph.tensors[operator.inputs[1]]
        for operator in graph.operators
        if flatbuffer_utils.opcode_to_name(file, operator.opcodeIndex) in _CONVOLUTIONS
    }


def load(file: Path) -> Runtime:
    """Open a file in LiteRT's interpreter."""
    with silenced():
        interpreter = Interpreter(str(file), num_threads=loky.cpu_count())
        interpreter.allocate_tensors()
    signature = interpreter.get_signature_runner()
    return lambda images: joined_outputs(signature(images=image[None]) for image in images)
