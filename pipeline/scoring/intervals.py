"""Intervals for an accuracy and for means over cross-validation, and the verdicts that follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

ERROR_RATE = 0.05
POWER = 0.8
RESAMPLES = 2000
_WEIGHTS_PER_BLOCK = 2**22

Verdict = Literal["baseline", "helps", "hurts", "unclear"]


@dataclass(frozen=True)
class Estimate:
    """A mean, with its interval.

    Attributes:
        detectable: the size of true value that the interval would show four times in five.
    """

    value: float
    low: float
    high: float
    detectable: float


def accuracy_interval(accuracy: float, count: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for an accuracy on so many images."""
    from scipy.stats import binomtest  # slow to import, and only reports need it

    interval = binomtest(round(accuracy * count), count).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


def estimate(
    values: Sequence[np.ndarray],
    groups: Sequence[np.ndarray],
    comparisons: int = 1,
    resamples: int = RESAMPLES,
) -> list[Estimate]:
    """Return the mean of each column over all images and folds, with its interval.

    Chance enters twice: in which images there are, and in how each training went. So a resample
    draws both the image groups and the folds of all the repeats.

    Args:
        values: for each fold of each repeat, `[images, columns]`.
        groups: for each fold, the group of each of its images.
        comparisons: the intervals hold together for this many at once (Bonferroni).
    """
    names, numbers = np.unique(np.concatenate(groups), return_inverse=True)
    groups = np.split(numbers, np.cumsum([len(fold) for fold in groups[:-1]]))
    counted = [np.column_stack([fold, np.ones(len(fold))]) for fold in values]
    random = np.random.default_rng(0)

    def draw(count: int, items: int) -> np.ndarray:
        # The Bayesian bootstrap's weights: unlike counts, they never leave a resample empty.
        return random.standard_exponential((count, items))

    means = []
    block = int(np.clip(_WEIGHTS_PER_BLOCK // len(names), 1, resamples))
    for _ in range(0, resamples, block):
        group_weights, fold_weights = draw(block, len(names)), draw(block, len(values))
        by_fold = [group_weights[:, at] @ fold for at, fold in zip(groups, counted, strict=True)]
        totals = np.einsum("rf,frc->rc", fold_weights, np.array(by_fold))
        means.append(totals[:, :-1] / totals[:, -1:])

    # With few folds that bootstrap is too narrow by this factor, and its spread is itself unsure.
    units = min(len(values), len(names))
    errors = np.vstack(means).std(axis=0) * np.sqrt((units + 1) / (units - 1))
    reach = stdtrit(units - 1, 1 - ERROR_RATE / (2 * comparisons))
    seen = reach + stdtrit(units - 1, POWER)
    return [
        Estimate(*map(float, (mean, mean - reach * error, mean + reach * error, seen * error)))
        for mean, error in zip(np.vstack(values).mean(axis=0), errors, strict=True)
    ]


def verdict(brier_change: Estimate) -> Verdict:
    """Say whether an arm's change in Brier score is clearly for the better or the worse."""
    # Rounding alone can separate two arms that give the same answers.
    return (
        "helps" if brier_change.high < -1e-6 else "hurts" if brier_change.low > 1e-6 else "unclear"
    )
