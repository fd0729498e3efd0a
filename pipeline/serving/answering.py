"""The model that predictions and exports share: a run's own, with `familiar` beside its answer."""

import keras
from keras import ops

from fitgap.models.architecture import Architecture
from fitgap.models.taps import tapped
from fitgap.models.values import Tensor
from fitgap.serving.familiarity import NEIGHBOURS, Familiarity

_STRIDES = (1, 2, 4)


class PixelStatistics(keras.layers.Layer):
    """Describes uint8 images by their colour, their contrast and their detail at three scales.

    The features of a network that trained from scratch miss even a blank image, and these do not.
    """

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        x = ops.cast(images, "float32")
        means = ops.mean(x, axis=(1, 2), keepdims=True)
        departures = [x - means, x - ops.mean(x, axis=3, keepdims=True)]
        for stride in _STRIDES:
            if stride < min(x.shape[1:3]):
                departures.append(x[:, stride:] - x[:, :-stride])
                departures.append(x[:, :, stride:] - x[:, :, :-stride])
        sizes = ops.stack([ops.mean(ops.abs(each), axis=(1, 2, 3)) for each in departures], axis=1)
        return ops.concatenate([ops.reshape(means, (-1, 3)) / 64, ops.log(1 + sizes)], axis=1)


class IsFamiliar(keras.layers.Layer):
    def __init__(self, familiarity: Familiarity) -> None:
        super().__init__(name="familiarity", dtype="float32")
        self._familiarity = familiarity

    def call(self, descriptions: Tensor) -> Tensor:
        squares = self._familiarity.squared_distances(descriptions, ops)
        nearest, _ = ops.top_k(-squares, min(NEIGHBOURS, len(self._familiarity.references)))
        return ops.mean(ops.sqrt(ops.abs(nearest)), axis=1) <= self._familiarity.limit


def inspected(model: keras.Model, architecture: Architecture, *names: str) -> keras.Model:
    """Return a model whose output is a dict of these `taps`, each with one row for an image."""
    inner = tapped(model, architecture.taps)
    outputs = {name: inner.output[name] for name in names}
    for name in outputs.keys() - {"logits", "probabilities"}:
        outputs[name] = _Unmirrored()(outputs[name], inner.input)
    return keras.Model(inner.input, outputs)


class _Unmirrored(keras.layers.Layer):
    """Drops the rows for mirror images, which test flips put after the others."""

    def call(self, values: Tensor, images: Tensor) -> Tensor:
        return values[: ops.shape(images)[0]]

    def compute_output_spec(self, values: Tensor, images: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor(values.shape, values.dtype)


def answering_model(
    model: keras.Model, architecture: Architecture, familiarity: Familiarity | None
) -> keras.Model:
    """Return a model from images to `probabilities` and `familiar`.

    Without a `familiarity`, every image is familiar.
    """
    if familiarity and familiarity.is_of_features:
        model = inspected(model, architecture, "probabilities", "embedding")
        probabilities, description = model.output["probabilities"], model.output["embedding"]
    else:
        probabilities = model.outputs[0]
        description = PixelStatistics(name="familiarity_statistics")(model.inputs[0])
    familiar = IsFamiliar(familiarity)(description) if familiarity else description[:, 0] >= 0
    return keras.Model(model.inputs[0], {"probabilities": probabilities, "familiar": familiar})
