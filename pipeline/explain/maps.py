"""Maps of where a network found the evidence for a class. Importing this loads Keras."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Literal, NamedTuple

import keras
import numpy as np
from scipy.special import logsumexp

from fitgap.models.architecture import Architecture
from fitgap.serving.answering import inspected
from fitgap.serving.prediction import Predictor

_CELLS = 8  # a side. Each window covers two by two of them


class Look(NamedTuple):
    """What a network made of some images. Each array has a row for each.

    Attributes:
        maps: from 0 to 1, each for its class in `classes`.
    """

    method: Literal["occlusion", "class activation"]
    probabilities: np.ndarray
    classes: np.ndarray
    embeddings: np.ndarray
    maps: np.ndarray


def look_at(
    model: keras.Model,
    architecture: Architecture,
    images: np.ndarray,
    classes: np.ndarray | None = None,
) -> Look:
    """Map the evidence in each image for its one of `classes`, or else for the predicted class."""
    # Occlusion would take a backbone seconds for each image.
    has_patches = architecture.feature_layer is not None
    names = ["logits", "probabilities", "embedding", *(["patches"] if has_patches else [])]
    count = len(images) * (1 if has_patches else (_CELLS - 1) ** 2)
    predict = Predictor(inspected(model, architecture, *names), architecture, count)
    seen = predict(images)
    classes = seen["logits"].argmax(axis=1) if classes is None else classes
    if has_patches:
        maps = _class_activations(
            seen["patches"], model.get_layer("output").kernel.numpy(), classes
        )
    else:
        maps = _occlusions(predict, images, seen["logits"], classes)
    maps = maps.clip(0)
    maps /= maps.max(axis=(1, 2), keepdims=True).clip(1e-6)
    embeddings = seen["embedding"].reshape(len(images), -1)
    method: Literal["occlusion", "class activation"] = (
        "class activation" if has_patches else "occlusion"
    )
    return Look(method, seen["probabilities"], classes, embeddings, maps)


def _class_activations(patches: np.ndarray, kernel: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """What each patch adds to a class's lead, beyond the mean patch (Zhou et al., 2016)."""
    if patches.ndim == 3:  # a transformer's tokens, of which the last are the patches
        side = math.isqrt(patches.shape[1])
        patches = patches[:, -(side**2) :].reshape(len(patches), side, side, -1)
    if kernel.shape[1] == 1:  # two classes share one output
        kernel = np.pad(kernel, ((0, 0), (1, 0)))
    # Against the other classes, and less the mean that the features' normalisation takes out.
    kernel = kernel - kernel.mean(axis=1, keepdims=True)
    kernel = (kernel - kernel.mean(axis=0))[-patches.shape[-1] :]
    maps = np.einsum("nhwd,dn->nhw", patches, kernel[:, classes])
    return maps - maps.mean(axis=(1, 2), keepdims=True)


def _occlusions(
    predict: Predictor, images: np.ndarray, logits: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """How far a class's log odds fall when each part is painted out (Zeiler and Fergus, 2014)."""
    corners = [*product(range(_CELLS - 1), repeat=2)]
    rows, columns = (np.linspace(0, n, _CELLS + 1).round().astype(int) for n in images.shape[1:3])

    def covered() -> Iterator[np.ndarray]:
        for image in images:
            colour = np.median(image, axis=(0, 1))
            for row, column in corners:
                copy = image.copy()
                copy[rows[row] : rows[row + 2], columns[column] : columns[column + 2]] = colour
                yield copy

    after = np.concatenate([batch["logits"] for batch in predict.batches(covered())])
    odds = _log_odds(after, classes.repeat(len(corners))).reshape(len(images), -1)
    falls = _log_odds(logits, classes)[:, None] - odds
    totals, counts = np.zeros((len(images), _CELLS, _CELLS)), np.zeros((_CELLS, _CELLS))
    for (row, column), fall in zip(corners, falls.T, strict=True):
        totals[:, row : row + 2, column : column + 2] += fall[:, None, None]
        counts[row : row + 2, column : column + 2] += 1
    return totals / counts


def _log_odds(logits: np.ndarray, classes: np.ndarray) -> np.ndarray:
    is_own = np.arange(logits.shape[1]) == classes[:, None]
    return logits[is_own] - logsumexp(np.where(is_own, -np.inf, logits), axis=1)
