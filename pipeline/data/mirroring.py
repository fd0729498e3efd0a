"""Finds out whether mirroring changes an image's class, as it does for digits, arrows and signs.

A quick classifier learns the training images as they are. If it then does clearly worse on the
mirror images of held-out ones than on those themselves, the classes are not symmetric.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.linalg import solve
from scipy.special import bdtr

from fitgap.data.collection import Collection
from fitgap.data.stratify import spread_sample

_IMAGES, _FOLDS = 1500, 4
_SIDE, _CELLS, _DIRECTIONS = 32, 4, 8
_PATCH_SIDE, _PATCHES, _SHAPES = 5, 5000, 256
_NOISE_VARIANCE = 1000  # whitening does not raise what is fainter than this
_RIDGE = 0.1
_FALSE_ALARMS = 0.001  # of each of the two tests
# The least loss of accuracy that matters: over all the images, and within one class.
_OVERALL_LOSS, _CLASS_LOSS = 0.1, 0.3


def mirror_accuracies(collection: Collection, train: np.ndarray) -> tuple[str, float, float] | None:
    """Return which images mirroring confuses, and the accuracy on them without and with it.

    Return None if there is no clear sign that it confuses any.
    """
    sample = spread_sample(train, collection.labels, _IMAGES)
    labels = collection.labels[sample]
    small = np.stack([_shrunk(collection.images[at]) for at in sample.tolist()])
    # A relative in training would be recognised by heart, but only as it is.
    folds = np.unique(collection.groups[sample], return_inverse=True)[1] % _FOLDS
    plain, mirrored = (answers == labels for answers in _held_out_answers(small, labels, folds))
    if _is_worse(plain, mirrored, _OVERALL_LOSS, _FALSE_ALARMS):
        return "the training images", float(plain.mean()), float(mirrored.mean())
    for number in (present := np.unique(labels)):
        ours, theirs = plain[labels == number], mirrored[labels == number]
        if _is_worse(ours, theirs, _CLASS_LOSS, _FALSE_ALARMS / len(present)):
            return f"class {collection.classes[number]}", float(ours.mean()), float(theirs.mean())
    return None


def _is_worse(plain: np.ndarray, mirrored: np.ndarray, least_loss: float, chance: float) -> bool:
    """A sign test, on the images that are right only one way round."""
    lost, gained = int((plain & ~mirrored).sum()), int((mirrored & ~plain).sum())
    return lost - gained >= least_loss * len(plain) and bdtr(gained, lost + gained, 0.5) < chance


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))


def _held_out_answers(images: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Kernel ridge regression's, as `[2, n]`: for the images, then for their mirror images."""
    views = _describe(np.concatenate([images, images[:, :, ::-1]])).reshape(2, len(images), -1)
    kernels = np.exp(views @ views[0].T - 1)
    targets = (labels[:, None] == np.unique(labels)).astype(np.float32)
    answers = np.full((2, len(images)), -1)
    for fold in np.unique(folds) if folds.any() else ():
        known, asked = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        gram = kernels[0][np.ix_(known, known)] + _RIDGE * np.eye(len(known), dtype=np.float32)
        weights = solve(gram, targets[known] - targets[known].mean(axis=0), assume_a="pos")
        scores = kernels[:, asked][:, :, known] @ weights
        answers[:, asked] = np.unique(labels)[scores.argmax(axis=2)]
    return answers


def _describe(images: np.ndarray) -> np.ndarray:
    """Unit vectors of coarse colour, edge directions (by cell and in all) and small shapes."""
    count, cell = len(images), _SIDE // _CELLS

    def by_cell(planes: np.ndarray) -> np.ndarray:
        return planes.reshape(count, _CELLS, cell, _CELLS, cell, -1).mean(axis=(2, 4))

    down, across = np.gradient(images.mean(axis=3, dtype=np.float32), axis=(1, 2))
    angles = np.arange(_DIRECTIONS, dtype=np.float32) * (2 * np.pi / _DIRECTIONS)
    slopes = (across * np.cos(angle) + down * np.sin(angle) for angle in angles)
    edges = np.concatenate([by_cell(np.maximum(slope, 0) ** 4) for slope in slopes], axis=3)
    colours = by_cell(images.astype(np.float32))
    parts = (edges**0.25, edges.mean(axis=(1, 2)) ** 0.25, colours, _shape_matches(images))
    units = (_unit(part.reshape(count, -1)) for part in parts)
    return _unit(np.hstack([_unit(part - part.mean(axis=0)) for part in units]))


def _shape_matches(images: np.ndarray) -> np.ndarray:
    """How well some striking patches match each image anywhere, as a sign in a busy photo does."""
    random = np.random.default_rng(0)
    windows = sliding_window_view(images, (_PATCH_SIDE, _PATCH_SIDE), axis=(1, 2))[:, ::2, ::2]
    places = tuple(random.integers(size, size=_PATCHES) for size in windows.shape[:3])
    patches = windows[places].reshape(_PATCHES, -1).astype(np.float32)
    variances, axes = np.linalg.eigh(np.cov(patches.T))
    whiten = (axes / np.sqrt(variances + _NOISE_VARIANCE) @ axes.T).astype(np.float32)
    white = (patches - patches.mean(axis=0)) @ whiten
    striking = white[np.argsort(-np.linalg.norm(white, axis=1))[: _PATCHES // 3]]
    shapes = whiten @ _unit(random.permutation(striking)[:_SHAPES]).T
    best = np.stack([(image.reshape(-1, len(shapes)) @ shapes).max(axis=0) for image in windows])
    return (best - best.mean(axis=0)) / (best.std(axis=0) + 1e-3)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
