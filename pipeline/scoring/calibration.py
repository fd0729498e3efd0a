"""Temperature scaling, which makes a network's confidence match its accuracy on dev."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import softmax

from fitgap.scoring.metrics import cross_entropy

_SPREADS = (0.01, 1000)  # the smallest and largest that calibrated logits may have
_BALANCED = np.log(1.5)  # between the largest class and the smallest


def calibrated(logits: np.ndarray, dev_logits: np.ndarray, dev_labels: np.ndarray) -> np.ndarray:
    """Return the probabilities at the temperature that suits dev best."""
    return softmax(logits.astype(float) / best_temperature(dev_logits, dev_labels), axis=1)


def best_temperature(dev_logits: np.ndarray, dev_labels: np.ndarray) -> float:
    """Return the temperature with the lowest dev loss, short of more confidence than dev can show.

    A small dev set with no mistakes does not prove certainty. So the mean confidence stops at
    Jeffreys's estimate of the accuracy for such a set, which is as if it had half a mistake.
    """
    spread = dev_logits.std(axis=1, dtype=float).mean() or 1.0
    surest = 1 - 0.5 / (len(dev_labels) + 1)

    def scaled(log_spread: float) -> np.ndarray:
        return dev_logits.astype(float) * (np.exp(log_spread) / spread)

    def overconfidence(log_spread: float) -> float:
        return softmax(scaled(log_spread), axis=1).max(axis=1).mean() - surest

    lowest, highest = np.log(_SPREADS)
    if overconfidence(lowest) < 0 < overconfidence(highest):
        highest = brentq(overconfidence, lowest, highest)
    best = minimize_scalar(
        lambda log_spread: cross_entropy(scaled(log_spread), dev_labels).mean(),
        bounds=(lowest, highest),
        options={"xatol": 1e-8},
    )
    return float(spread / np.exp(best.x))


def helpful_temperature(dev_logits: np.ndarray, dev_labels: np.ndarray) -> float:
    """Return `best_temperature`, or 1 if the logits are better as they are."""
    candidates = (1.0, best_temperature(dev_logits, dev_labels))
    return min(candidates, key=lambda each: cross_entropy(dev_logits / each, dev_labels).mean())


class Calibration(NamedTuple):
    """Turns a ridge head's scores into logits: (scores + offsets) / temperature."""

    offsets: np.ndarray
    temperature: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return (scores + self.offsets.astype(scores.dtype)) / self.temperature


def best_calibration(
    scores: np.ndarray, labels: np.ndarray, class_counts: np.ndarray
) -> Calibration:
    """Return the calibration that suits some held-out scores.

    Ridge shrinks a rare class's scores most. So each class gets an offset in proportion to the log
    of its size, which takes only one number to fit, however many classes there are.
    """
    sizes = np.log(class_counts.clip(class_counts[class_counts > 0].min()) / class_counts.max())

    def at(slope: float) -> Calibration:
        return Calibration(slope * sizes, best_temperature(scores + slope * sizes, labels))

    if np.ptp(sizes) < _BALANCED:
        return at(0)
    best = minimize_scalar(
        lambda slope: cross_entropy(at(slope)(scores), labels).mean(),
        bounds=np.array([-1, 1]) / np.ptp(sizes),
        options={"xatol": 0.003},
    )
    return at(best.x)
