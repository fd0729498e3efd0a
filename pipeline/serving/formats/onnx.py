"""ONNX, through tf2onnx, and checked in ONNX Runtime."""

import logging
import math
import tempfile
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
from onnxruntime import quantization
from tf2onnx import optimizer, tf_loader, tfonnx
from tf2onnx.handler import tf_op

from fitgap.errors import FitgapError, some
from fitgap.framework import silenced
from fitgap.serving.formats import Runtime
from fitgap.training.batches import Outputs, joined_outputs
from fitgap.training.device.graph import traced
from fitgap.training.device.rounding import stay_in_float

_OUTPUTS = ("probabilities", "familiar")
_OPSET = 17
_BATCH = 8
_PRODUCTS = ["MatMul", "Gemm"]
# Layers that are small, and magnify any rounding. The last is a backbone's resize.
_KEPT_IN_FLOAT = ("familiarity", "whiten", "einsum_dense")


@tf_op("Erfc")
class _Erfc:
    """GELU uses it, and ONNX has only Erf."""

    @classmethod
    def version_9(cls, graph: Any, node: Any, **_: Any) -> None:
        one = graph.make_const(f"{node.name}/one", np.ones((), np.float32))
        erf = graph.make_node("Erf", [node.input[0]])
        node.type = "Sub"
        graph.replace_inputs(node, [one.output[0], erf.output[0]])


def convert(model: keras.Model) -> bytes:
    """Return the file for an answering model."""
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    function = traced(model, None)
    inputs = [function.inputs[0].name]
    outputs = [function.structured_outputs[name].name for name in _OUTPUTS]
    names = dict(zip([*inputs, *outputs], ["images", *_OUTPUTS], strict=True))
    # tf2onnx's own entry points copy all the weights before each of their many passes.
    with silenced():
        definition = tf_loader.from_function(function, inputs, outputs)
    with tf.Graph().as_default() as frozen:
        tf.import_graph_def(definition, name="")
        graph = tfonnx.process_tf_graph(
            frozen,
            continue_on_error=True,
            opset=_OPSET,
            input_names=inputs,
            output_names=outputs,
            tensors_to_rename=names,
        )
    # It only logs an operation that it cannot translate.
    if lacking := {n.type for n in graph.get_nodes() if not _is_standard(n.type)}:
        raise FitgapError(f"ONNX cannot hold this network: it lacks {some(sorted(lacking))}.")
    converted = optimizer.optimize_graph(graph, catch_errors=False).make_model("fitgap")
    return bytes(converted.SerializeToString())


def _is_standard(operation: str) -> bool:
    return onnx.defs.has(operation) or operation in ("Placeholder", "Const")


def quantised(model: keras.Model, samples: np.ndarray) -> Iterator[bytes]:
    """Yield files with int8 weights, from the quickest to the most faithful."""
    plain = onnx.load_from_string(convert(model))
    rounded = [n for n in plain.graph.node if not any(word in n.name for word in _KEPT_IN_FLOAT)]
    sizes = {each.name: math.prod(each.dims) for each in plain.graph.initializer}
    filters = {n.name: sizes.get(n.input[1], 0) for n in rounded if n.op_type == "Conv"}
    small = set(compress(filters, stay_in_float([*filters.values()])))
    names = [node.name for node in rounded if node.name not in small]
    options = {"per_channel": True, "nodes_to_quantize": names}
    uint8, uint16 = quantization.QuantType.QUInt8, quantization.QuantType.QUInt16
    with tempfile.TemporaryDirectory() as scratch, silenced():
        given, file = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        onnx.save(plain, given)
        # Inputs are rounded as they come, which ONNX Runtime does well only for matrix products.
        if len(filters) <= 1:
            # Signed weights of all 8 bits can overflow on a processor without VNNI.
            for weights in ({"reduce_range": True}, {"weight_type": uint8}):
                quantization.quantize_dynamic(given, file, ["MatMul"], **weights, **options)
                yield file.read_bytes()
        for activations in (uint8, uint16):
            quantization.quantize_static(
                given,
                file,
                _Samples(samples),
                op_types_to_quantize=["Conv", *_PRODUCTS],
                reduce_range=activations is uint8,
                activation_type=activations,
                extra_options={"OpTypesToExcludeOutputQuantization": _PRODUCTS},
                **options,
            )
            yield file.read_bytes()


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, images: np.ndarray) -> None:
        self._batches = ({"images": image[None]} for image in images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._batches, None)


def load(file: Path) -> Runtime:
    """Open a file in ONNX Runtime, on the CPU."""
    onnxruntime.disable_telemetry_events()
    with silenced():
        session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])

    def answer(batch: np.ndarray) -> Outputs:
        return dict(zip(_OUTPUTS, session.run(_OUTPUTS, {"images": batch}), strict=True))

    return lambda images: joined_outputs(
        answer(images[start : start + _BATCH]) for start in range(0, len(images), _BATCH)
    )
