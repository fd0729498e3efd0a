"""Gives a user's network its pixels as it expects them: in grey or colour, and in its range."""

import math
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from fitgap.models.own import BYTE_RANGE
from fitgap.models.own.anatomy import has_kernel, is_graph
from fitgap.models.values import Tensor

_LUMA = [0.299, 0.587, 0.114]
_USUAL_SPREAD = 0.6  # between that of pixels from 0 to 1, and that of standardised ones


def adapted(images: Tensor, network: keras.Model, pixel_range: tuple[float, ...]) -> Tensor:
    """Turn RGB pixels from 0 to 255 into the input of `network`."""
    images = ops.cast(images, "float32")
    channels = network.input_shape[3:]
    if channels != (3,):
        weighted = layers.Rescaling(_LUMA, dtype="float32")(images)
        images = ops.sum(weighted, axis=-1, keepdims=bool(channels))
    if pixel_range != BYTE_RANGE:
        black, white = pixel_range
        images = layers.Rescaling((white - black) / 255, black, dtype="float32")(images)
    return images


def expected_range(
    network: keras.Model, image_shape: tuple[int, int], array_range: tuple[float, ...] | None
) -> tuple[float, ...]:
    """Return the range of the user's arrays, unless the network's own scaling is for 0 to 255.

    The better range is the one that reaches the first kernel nearer to a usual size.
    """
    if array_range is None:
        return BYTE_RANGE
    noise = np.random.default_rng(0).uniform(0, 255, (2, *image_shape, 3)).astype(np.float32)

    def distance(pixel_range: tuple[float, ...]) -> float:
        arriving = _at_first_kernel(network, adapted(noise, network, pixel_range))
        spread = float(ops.std(ops.cast(arriving, "float32")))
        return round(abs(math.log((spread + 1e-9) / _USUAL_SPREAD)), 1)

    return min(array_range, BYTE_RANGE, key=distance)


def _at_first_kernel(model: keras.Model, images: Tensor) -> Tensor:
    first, arriving = next(filter(has_kernel, model.layers)), []

    def call(layer: layers.Layer, *inputs: Any, **options: Any) -> Any:
        if layer is first:
            arriving.append(keras.tree.flatten(inputs)[0])
        return layer(*inputs, **options)

    graph = keras.Model(model.inputs[0], model.outputs[0])
    again = keras.models.clone_model(graph, clone_function=lambda same: same, call_function=call)
    if arriving[0] is not again.inputs[0]:
        images = keras.Model(again.inputs[0], arriving[0])(images, training=False)
    return _at_first_kernel(first, images) if is_graph(first) else images
