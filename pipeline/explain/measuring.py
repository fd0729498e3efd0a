"""Takes the measurements that explain a run. Importing this loads Keras."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.splits import Splits
from fitgap.data.stratify import spread_sample
from fitgap.errors import reported
from fitgap.explain.curvature import SoftmaxRoots, SquaredErrorRoots, measure_curvature
from fitgap.explain.explanation import PATH_CLASSES, Explanation, PathPoint, RunLayers
from fitgap.explain.inspection import check_dropout, describe_layers, head_inputs
from fitgap.explain.jacobian import Jacobian
from fitgap.explain.sparsity import l1_path, with_reference_class, zeroing_factor
from fitgap.models.architecture import Architecture, ModelError
from fitgap.models.network import TunableNetwork, values_of
from fitgap.models.values import Strengths
from fitgap.progress import progress_bar
from fitgap.scoring.metrics import score
from fitgap.training.device.hardware import exact_float32

# Pixels to measure on, which keeps each part to about a minute on two cores.
_CONVOLUTION_PIXELS, _DENSE_PIXELS, _ACTIVATION_PIXELS = 2**20, 2**23, 2**18
_MANY_CLASSES, _MANY_CLASSES_PIXELS = 10, 2**18
_BACKBONE_IMAGES = 256
_PATH = np.geomspace(1, 1 / 30, 13)  # as shares of the strength that zeroes everything


@dataclass(frozen=True)
class Subject:
    """A run's stock model, the part of it that is explained, and its data."""

    name: str
    model: keras.Model
    architecture: Architecture
    collection: Collection
    splits: Splits


@reported(ModelError)
@exact_float32()
def measure(
    subjects: Sequence[Subject], strengths: Strengths, limit: int | None, is_solved: bool = False
) -> tuple[Explanation, dict[str, np.ndarray]]:
    """Explain the first subject, on at most `limit` images, and describe the layers of all.

    For a linear model, some kernels along the L1 path are returned too, by caption.
    """
    first = subjects[0]
    architecture, collection, splits = first.architecture, first.collection, first.splits

    def inputs(positions: np.ndarray) -> np.ndarray:
        if layer := architecture.feature_layer:
            return head_inputs(first.model, layer, collection.model_inputs(positions))
        return collection.images[positions]

    pixels = _pixel_budget(architecture)
    dev = _sample(collection, splits.dev, pixels)
    trained = inputs(_sample(collection, splits.train, pixels, limit))
    weights = values_of(architecture.variables(first.model))
    network = TunableNetwork(architecture, [strengths], trained.shape[1:], dtype="float32")
    network.restore(weights)
    network.tune(strengths)
    runs = [*map(_describe, subjects)]
    jacobian = Jacobian(network, trained)
    with progress_bar("Curvature products", None) as advance:
        alphas = [2 * factor for factor in strengths["l2"]]
        roots = (SquaredErrorRoots if is_solved else SoftmaxRoots)(jacobian.logits)
        curvature = measure_curvature(jacobian, roots, alphas, advance)

    path: list[PathPoint] = []
    kernels = {}
    if architecture.is_linear:
        path, along = _path(collection, splits, pixels, limit)
        kernels = {
            f"lambda {p.textbook_lambda:.2g}": k for p, k in [*zip(path, along, strict=True)][4::4]
        }
        kernels["this run"] = weights["output/kernel"]
    dropout = (
        check_dropout(network, inputs(dev), collection, dev) if any(strengths["dropout"]) else None
    )
    return Explanation(runs, curvature, path, dropout, len(collection.classes)), kernels


def _pixel_budget(architecture: Architecture) -> int:
    if architecture.feature_layer:
        return _BACKBONE_IMAGES * math.prod(architecture.image_shape)
    if architecture.class_count > _MANY_CLASSES:
        return _MANY_CLASSES_PIXELS  # each image brings many directions, which are slow to sum
    return _CONVOLUTION_PIXELS if architecture.is_heavy else _DENSE_PIXELS


def _sample(
    collection: Collection, positions: np.ndarray, pixels: int, count: int | None = None
) -> np.ndarray:
    _, height, width, _ = collection.images.shape
    return spread_sample(positions, collection.labels, max(2, count or pixels // (height * width)))


def _describe(subject: Subject) -> RunLayers:
    sample = _sample(subject.collection, subject.splits.train, _ACTIVATION_PIXELS)
    images = subject.collection.model_inputs(sample)
    layers = describe_layers(subject.model, subject.architecture, images)
    return RunLayers(subject.name, subject.architecture.activation, layers)


def _path(
    collection: Collection, splits: Splits, pixels: int, limit: int | None
) -> tuple[list[PathPoint], Sequence[np.ndarray]]:
    """Among the commonest classes, since each class brings a weight for every pixel."""
    labels = collection.labels
    commonest = np.sort(
        np.argsort(-np.bincount(labels[splits.train]), kind="stable")[:PATH_CLASSES]
    )
    train, dev = (at[np.isin(labels[at], commonest)] for at in (splits.train, splits.dev))
    train_count, outputs = len(train), 1 if len(commonest) == 2 else len(commonest)
    samples = (
        _sample(collection, train, pixels, limit),
        _sample(collection, dev, pixels),
    )
    if not len(dev):
        return [], []
    sets = [
        (
            collection.images[at].reshape(len(at), -1) / np.float32(255),
            np.searchsorted(commonest, labels[at]),
        )
        for at in samples
    ]
    factors = (zeroing_factor(*sets[0], outputs) * _PATH).tolist()
    points, kernels = [], []
    with progress_bar("L1 path", len(factors)) as advance:
        for factor, (kernel, bias) in zip(
            factors, l1_path(*sets[0], outputs, factors), strict=True
        ):
            scores = (score(with_reference_class(x @ kernel + bias), y).accuracy for x, y in sets)
            points.append(
                PathPoint(factor, 2 * train_count * factor, int(np.count_nonzero(kernel)), *scores)
            )
            kernels.append(kernel)
            advance()
    return points, kernels
