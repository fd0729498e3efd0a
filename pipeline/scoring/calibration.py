"""Temperature scaling, which makes a network's confidence match its accuracy on dev."""

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import softmax

from fitgap.scoring.metrics import cross_entropy

_SPREADS = (0.01, 1000)  # the smallest and largest that calibrated logits may have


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
