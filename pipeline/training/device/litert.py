"""Converts a model for LiteRT, and runs it there. Importing this loads TensorFlow."""

import re
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from itertools import compress
from pathlib import Path
from typing import Any

import keras
import loky
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils

from fitgap.errors import FitgapError, some
from fitgap.framework import silenced
from fitgap.training.batches import Outputs, joined_outputs
from fitgap.training.device.graph import traced
from fitgap.training.device.rounding import stay_in_float

# The axis of a kernel's outputs, and the operator's first version that has a scale for each.
_INT8_OPERATORS = {"FULLY_CONNECTED": (0, 12), "CONV_2D": (0, 5), "DEPTHWISE_CONV_2D": (3, 6)}
_FEWEST_BYTES = 4096


def convert(model: keras.Model) -> bytes:
    """Return the float32 file for a model whose output is a dict."""
    holder = tf.Module()
    holder.weights = [weight.value for weight in model.weights]
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced(model, 1)], holder)
    try:
        with silenced(), redirect_stdout(StringIO()):
            return bytes(converter.convert())
    except Exception as error:  # the converter's own class is private
        lacking = sorted(set(re.findall(r"'tf\.(\w+)' op", str(error))))
        cause = f"it lacks {some(lacking)}" if lacking else str(error).partition("\n")[0][:300]
        raise FitgapError(f"LiteRT cannot hold this network: {cause}.") from error


def in_int8(file: bytes) -> bytes:
    """Return a float32 file with its kernels rounded. The runtime rounds their inputs as they come.

    The converter can do this too, but only to every kernel, and it takes as long again.
    """
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(file))
    tensors = model.subgraphs[0].tensors
    for operator, kind in _worth_rounding(model):
        axis, model.operatorCodes[operator.opcodeIndex].version = _INT8_OPERATORS[kind]
        if kind == "FULLY_CONNECTED":
            operator.builtinOptions.asymmetricQuantizeInputs = True
        if (kernel := tensors[operator.inputs[1]]).type == schema.TensorType.FLOAT32:
            _round(model, kernel, axis)
    used = {tensor.buffer for graph in model.subgraphs for tensor in graph.tensors}
    used |= {entry.buffer for entry in model.metadata}
    model.buffers = [
        each if n in used else schema.BufferT() for n, each in enumerate(model.buffers)
    ]
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _worth_rounding(model: Any) -> list[tuple[Any, str]]:
    """Each operator and its kind. Most of the error is from small filters, and from raw pixels."""
    graph, found = model.subgraphs[0], []
    for operator in graph.operators:
        kind = flatbuffer_utils.opcode_to_name(model, operator.opcodeIndex)
        if kind in _INT8_OPERATORS:
            stored = model.buffers[graph.tensors[operator.inputs[1]].buffer].data
            found.append((operator, kind, 0 if stored is None else len(stored)))
    filters = [at for at, (_, kind, _) in enumerate(found) if "CONV" in kind]
    kept = set(compress(filters, stay_in_float([found[at][2] for at in filters])))
    first = filters[0] + 1 if filters else 0
    return [
        (operator, kind)
        for at, (operator, kind, size) in enumerate(found)
        if at >= first and at not in kept and size >= _FEWEST_BYTES
    ]


def _round(model: Any, kernel: Any, axis: int) -> None:
    values = model.buffers[kernel.buffer].data.view(np.float32).reshape(kernel.shape)
    others = tuple(each for each in range(values.ndim) if each != axis)
    scales = np.abs(values).max(axis=others, keepdims=True).clip(1e-12) / 127
    rounded = np.round(values / scales).astype(np.int8)
    kernel.type, kernel.buffer = schema.TensorType.INT8, len(model.buffers)
    kernel.quantization = schema.QuantizationParametersT(
        scale=scales.ravel(), zeroPoint=np.zeros(scales.size, np.int64), quantizedDimension=axis
    )
    model.buffers.append(schema.BufferT(rounded.ravel().view(np.uint8)))


def load(file: Path) -> Callable[[np.ndarray], Outputs]:
    """Open a file in LiteRT's interpreter."""
    with silenced():
        interpreter = Interpreter(str(file), num_threads=loky.cpu_count())
        interpreter.allocate_tensors()
    signature = interpreter.get_signature_runner()
    return lambda images: joined_outputs(signature(images=image[None]) for image in images)
