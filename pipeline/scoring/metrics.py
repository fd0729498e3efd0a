"""Scores from logits. Plain NumPy in float64, with no weights and no penalty."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Score:
    """How well some images were classified.

    Attributes:
        loss: the mean cross-entropy.
        confusion: counts, by true class and then by predicted class.
    """

    count: int
    accuracy: float
    loss: float
    balanced_accuracy: float
    majority_accuracy: float
    confusion: list[list[int]]


@dataclass(frozen=True)
class Gap:
    """Two differences, which are positive when the network does better on its training images."""

    accuracy: float
    loss: float


@dataclass(frozen=True)
class ClassScore:
    name: str
    count: int
    precision: float
    recall: float
    f1: float


def cross_entropy(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the loss of each image."""
    starts = range(0, len(labels), _ROWS_AT_ONCE)  # a thousand classes would take gigabytes
    parts = (slice(start, start + _ROWS_AT_ONCE) for start in starts or [0])
    return np.concatenate([_losses(logits[part], labels[part]) for part in parts])


def _losses(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return -log_softmax(logits.astype(float), axis=1)[np.arange(len(labels)), labels]


def confusion_matrix(labels: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Count the images by true class, and then by predicted class."""
    cells = labels.astype(int) * classes + predicted
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def score(logits: np.ndarray, labels: np.ndarray) -> Score:
    """Score `[n, classes]` logits against the true labels."""
    count, classes = logits.shape
    confusion = confusion_matrix(labels, logits.argmax(axis=1), classes)
    correct, support = confusion.diagonal(), confusion.sum(axis=1)
    with np.errstate(invalid="ignore"):  # a diverged run scores NaN, and is stopped for it
        loss = cross_entropy(logits, labels).mean()
    return Score(
        count=count,
        accuracy=float(correct.sum() / count),
        loss=float(loss),
        balanced_accuracy=float(np.mean(correct[support > 0] / support[support > 0])),
        majority_accuracy=float(support.max() / count),
        confusion=confusion.tolist(),
    )


def gap(train: Score, dev: Score) -> Gap:
    """Return how much better train scored than dev."""
    return Gap(accuracy=train.accuracy - dev.accuracy, loss=dev.loss - train.loss)


def class_scores(scored: Score, classes: tuple[str, ...]) -> list[ClassScore]:
    """Score each class. A ratio with nothing to divide by is zero."""
    confusion = np.array(scored.confusion)
    correct, actual, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    columns = (
        actual,
        correct / predicted.clip(1),
        correct / actual.clip(1),
        2 * correct / (actual + predicted).clip(1),
    )
    return [ClassScore(*row) for row in zip(classes, *(c.tolist() for c in columns), strict=True)]


def brier(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return half of each answer's squared distance from the truth: 0 is perfect, 1 is worst."""
    right = probabilities[np.arange(len(labels)), labels]
    return (np.square(probabilities).sum(axis=1) - 2 * right + 1) / 2
