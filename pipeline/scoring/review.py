"""A closer look at held-out predictions: confusions, calibration and the worst mistakes."""

from dataclasses import dataclass, field

import numpy as np

from fitgap.data.collection import Collection
from fitgap.scoring.metrics import confusion_matrix

PICTURES = 12  # that a page shows of any list of predictions
TRUSTED_ACCURACY = 0.9  # from which a model's surest mistakes may well be the labels'
_BINS = 10
_MISTAKES = 200
_THRESHOLDS = (*(round(0.05 * n, 2) for n in range(20)), 0.98, 0.99, 0.999)


@dataclass(frozen=True)
class ConfidenceBin:
    count: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Coverage:
    """The share of images that are answered with at least some confidence, and how well."""

    min_confidence: float
    share: float
    accuracy: float


@dataclass(frozen=True)
class Prediction:
    path: str
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class Review:
    """A closer look at some predictions.

    Attributes:
        confusion: predictions by true class, then by predicted class, over all repeats.
        calibration: equally many predictions in each bin, from the least confident.
        mistakes: the wrong predictions, from the most confident.
        coverage: from the lowest threshold, while any image is still answered.
    """

    confusion: list[list[int]]
    calibration: list[ConfidenceBin]
    mistakes: list[Prediction]
    coverage: list[Coverage] = field(default_factory=list)


def review(collection: Collection, positions: np.ndarray, probabilities: np.ndarray) -> Review:
    """Review the `[repeats, len(positions), classes]` probabilities of some images."""
    labels, classes = collection.labels[positions], len(collection.classes)
    every, truth = probabilities.reshape(-1, classes), np.tile(labels, len(probabilities))
    confidence, correct = every.max(axis=1), every.argmax(axis=1) == truth
    bins = np.array_split(np.argsort(confidence), int(np.clip(len(positions) // 20, 1, _BINS)))

    mean = probabilities.mean(axis=0)
    worst = np.argsort(-mean.max(axis=1), kind="stable")
    worst = worst[mean[worst].argmax(axis=1) != labels[worst]][:_MISTAKES]
    return Review(
        confusion=confusion_matrix(truth, every.argmax(axis=1), classes).tolist(),
        calibration=[
            ConfidenceBin(len(at), float(confidence[at].mean()), float(correct[at].mean()))
            for at in bins
        ],
        mistakes=predictions(collection, positions[worst], mean[worst]),
        coverage=[
            Coverage(least, float(answered.mean()), float(correct[answered].mean()))
            for least in _THRESHOLDS
            if (answered := confidence >= least).any()
        ],
    )


def predictions(
    collection: Collection, positions: np.ndarray, probabilities: np.ndarray
) -> list[Prediction]:
    """Name the true and the predicted class of some images."""
    names, labels = collection.classes, collection.labels
    return [
        Prediction(collection.paths[at], names[labels[at]], names[row.argmax()], float(row.max()))
        for at, row in zip(positions, probabilities, strict=True)
    ]
