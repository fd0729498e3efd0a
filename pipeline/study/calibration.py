"""Temperature scaling and the Brier score: together, the measure that verdicts rest on."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

_SPREADS = (0.01, 30)  # the smallest and largest that calibrated logits may have


def calibrated(logits: np.ndarray, dev_logits: np.ndarray, dev_labels: np.ndarray) -> np.ndarray:
    """Probabilities at the temperature that suits dev best. Scaling all logits changes nothing."""
    return softmax(logits.astype(float) / best_temperature(dev_logits, dev_labels), axis=1)


def best_temperature(dev_logits: np.ndarray, dev_labels: np.ndarray) -> float:
    count, classes = dev_logits.shape
    spread = dev_logits.std(axis=1, dtype=float).mean() or 1.0
    # Platt's softened targets: a small dev set with no errors does not prove certainty.
    targets = (np.eye(classes)[dev_labels] * count + 1) / (count + classes)

    def loss(sharpness: float) -> float:
        return -(targets * log_softmax(dev_logits * (sharpness / spread), axis=1)).sum()

    return float(spread / minimize_scalar(loss, bounds=_SPREADS, method="bounded").x)


def brier(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each image, half the squared distance from the truth: 0 is perfect, 1 is worst."""
    return np.square(probabilities - np.eye(probabilities.shape[1])[labels]).sum(axis=1) / 2
