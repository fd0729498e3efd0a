"""Takes the measurements that explain a run. Importing this loads Keras."""

from collections.abc import Sequence
from dataclasses import replace

import keras
import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.splits import Splits
from fitgap.data.stratify import spread_sample
from fitgap.errors import reported
from fitgap.jobs.folder import NETWORK
from fitgap.jobs.saved_run import SavedRun
from fitgap.models.architecture import ModelError
from fitgap.models.networks import TunableNetwork, named_variables, values_of
from fitgap.progress import progress_bar
from fitgap.study.explaining.curvature import SoftmaxRoots, measure_curvature
from fitgap.study.explaining.explanation import PATH_CLASSES, Explanation, PathPoint, RunLayers
from fitgap.study.explaining.inspection import backbone_features, check_dropout, describe_layers
from fitgap.study.explaining.jacobian import Jacobian
from fitgap.study.explaining.sparsity import l1_path, with_reference_class, zeroing_factor
from fitgap.training.device.hardware import exact_float32
from fitgap.training.metrics import score

# Pixels to measure on, which keeps each part to about a minute on two cores.
_CONVOLUTION_PIXELS, _DENSE_PIXELS, _ACTIVATION_PIXELS = 2**20, 2**23, 2**18
_MANY_CLASSES, _MANY_CLASSES_PIXELS = 10, 2**18
_BACKBONE_IMAGES = 256
_PATH = np.geomspace(1, 1 / 30, 13)  # as shares of the strength that zeroes everything


@reported(ModelError)
@exact_float32()
def measure(
    run: SavedRun, other: SavedRun | None, collection: Collection, splits: Splits, limit: int | None
) -> tuple[Explanation, dict[str, np.ndarray]]:
    """The explanation, and for logistic some kernels along the L1 path, by caption."""
    architecture, strengths = run.result.architecture, run.result.strengths
    model = run.load_model()
    if backbone := architecture.backbone:  # only the head is explained
        architecture = replace(architecture, backbone=replace(backbone, fine_tuned=False))
    if architecture.own and (copy := run.folder / NETWORK).exists():
        architecture = replace(architecture, own=replace(architecture.own, path=str(copy)))
    weights = values_of(named_variables(model, architecture))
    network = TunableNetwork(architecture, [strengths], dtype="float32")
    network.restore(weights)
    network.tune(strengths)

    runs = [_describe(run, model, collection, splits)]
    if other is not None:
        same_input = (other.framing, other.result.levels) == (run.framing, run.result.levels)
        data = (collection, splits) if same_input else other.load_data()
        runs.append(_describe(other, other.load_model(), *data))

    def inputs(positions: np.ndarray) -> np.ndarray:
        if backbone:
            return backbone_features(model, collection.model_inputs(positions))
        return collection.images[positions]

    pixels = _CONVOLUTION_PIXELS if architecture.filters or architecture.own else _DENSE_PIXELS
    if len(collection.classes) > _MANY_CLASSES:
        pixels = _MANY_CLASSES_PIXELS  # each image brings many directions, which are slow to sum
    pixels = _BACKBONE_IMAGES * collection.images[0][..., 0].size if backbone else pixels
    dev = _sample(collection, splits.dev, pixels)
    train = _sample(collection, splits.train, pixels, limit)
    jacobian = Jacobian(network, inputs(train))
    with progress_bar("Curvature products", None) as advance:
        alphas = [2 * factor for factor in strengths.l2]
        curvature = measure_curvature(jacobian, SoftmaxRoots(jacobian.logits), alphas, advance)

    path: list[PathPoint] = []
    kernels = {}
    if len(architecture.layer_names) == 1 and not (backbone or architecture.own):
        path, along = _path(collection, splits, pixels, limit)
        kernels = {
            f"lambda {p.textbook_lambda:.2g}": k for p, k in [*zip(path, along, strict=True)][4::4]
        }
        kernels["this run"] = weights["output/kernel"]
    dropout = (
        check_dropout(network, inputs(dev), collection, dev) if any(strengths.dropout) else None
    )
    return Explanation(runs, curvature, path, dropout, len(collection.classes)), kernels


def _sample(
    collection: Collection, positions: np.ndarray, pixels: int, count: int | None = None
) -> np.ndarray:
    _, height, width, _ = collection.images.shape
    return spread_sample(positions, collection.labels, max(2, count or pixels // (height * width)))


def _describe(
    run: SavedRun, model: keras.Model, collection: Collection, splits: Splits
) -> RunLayers:
    images = collection.model_inputs(_sample(collection, splits.train, _ACTIVATION_PIXELS))
    architecture = run.result.architecture
    layers = describe_layers(model, architecture, images)
    return RunLayers(str(run.folder), architecture.activation, layers)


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
