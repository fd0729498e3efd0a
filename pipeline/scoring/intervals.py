"""Intervals for an accuracy and for means over cross-validation, and the verdicts that follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, roots_hermitenorm, stdtrit

ERROR_RATE = 0.05
# A study that looks after each repeat splits that rate, after Haybittle and Peto. The shares are
# from simulations.
ERROR_RATE_TO_STOP, ERROR_RATE_AT_END = 0.007, 0.03
POWER = 0.8
NEGLIGIBLE = 0.05  # of the reference's Brier score

# Folds share training images, so their answers vary together more than a test set's (Bates,
# Hastie and Tibshirani, 2023).
_SHARED_TRAINING = 1.2
_ROUNDING = 1e-6  # which alone can separate two arms that give the same answers

Interval = tuple[float, float]
Verdict = Literal["baseline", "helps", "hurts", "negligible", "unclear"]


@dataclass(frozen=True)
class Estimate:
    """A mean, with its interval.

    Attributes:
        detectable: the size of true value that the interval would show four times in five.
        least_reach: how far the interval would reach after endless repeats on the same images.
    """

    value: float
    low: float
    high: float
    detectable: float
    least_reach: float = 0.0

    @property
    def reach(self) -> float:
        return (self.high - self.low) / 2


def accuracy_interval(accuracy: float, count: float) -> Interval:
    """Return Wilson's 95% interval. Unlike SciPy's, its count need not be a whole number."""
    prior = ndtri(1 - ERROR_RATE / 2) ** 2 / count
    centre = accuracy + prior / 2
    reach = np.sqrt(prior * accuracy * (1 - accuracy) + prior**2 / 4)
    low, high = np.clip(np.array([centre - reach, centre + reach]) / (1 + prior), 0, 1).tolist()
    return min(low, accuracy), max(high, accuracy)


def cross_validated_interval(is_right: np.ndarray, groups: np.ndarray) -> Interval:
    """Return an interval for a final model's accuracy, from its folds' answers for each image.

    It is Wilson's, on as many independent images as the answers are worth (Kish, 1965).
    """
    accuracy = float(is_right.mean())
    by_group = np.square(np.bincount(groups, is_right - accuracy)).sum()
    by_image = len(is_right) * accuracy * (1 - accuracy)
    # With no mistake to show how relatives agree, they are taken to agree wholly.
    design_effect = by_group / by_image if by_image else len(groups) / len(np.unique(groups))
    count, z = len(is_right) / max(1, design_effect) / _SHARED_TRAINING, ndtri(1 - ERROR_RATE / 2)
    # After a mistake or two Wilson's upper end is too low, so that end is Agresti and Coull's.
    centre = (accuracy * count + z**2 / 2) / (count + z**2)
    high = centre + z * np.sqrt(centre * (1 - centre) / (count + z**2))
    return accuracy_interval(accuracy, count)[0], min(1.0, float(high))


@dataclass(frozen=True)
class Allowance:
    """What an interval takes from the other arms of its study.

    Attributes:
        error_rate: its share of theirs.
        inflation: how many times more their trainings vary than the predictions alone explain.
        freedom: the degrees of freedom of that.
    """

    error_rate: float = ERROR_RATE
    inflation: float = 0.0
    freedom: float = 0.0


class _Variance(NamedTuple):
    of_mean: np.ndarray
    freedom: int


def estimate(
    values: Sequence[np.ndarray], groups: Sequence[np.ndarray], allowance: Allowance | None = None
) -> list[Estimate]:
    """Return the mean of each column over all images and trainings, with its interval.

    Chance enters twice: in which images there are, and in how each training went. So the variance
    is clustered both ways, less what the two have in common (Cameron, Gelbach and Miller, 2011).

    Args:
        values: for each fold of each repeat, `[images, columns]`.
        groups: for each fold, the group of each of its images.
    """
    allowance, means = allowance or Allowance(), np.vstack(values).mean(axis=0)
    (by_group, groups_free), (by_training, freedom), (by_cell, _) = _clustered(values, groups)
    if allowance.freedom > freedom:
        by_training = np.maximum(by_training, allowance.inflation * by_cell)
    both_ways = np.maximum(by_group + by_training - by_cell, 0)

    def margin(quantile: float) -> np.ndarray:
        # A few trainings can agree by luck, so it is never less than the groups alone call for.
        return np.maximum(
            stdtrit(min(groups_free, max(freedom, allowance.freedom)), quantile)
            * np.sqrt(both_ways),
            stdtrit(groups_free, quantile) * np.sqrt(by_group),
        )

    reach = margin(1 - allowance.error_rate / 2)
    least = ndtri(1 - allowance.error_rate / 2) * np.sqrt(np.maximum(by_group - by_cell, 0))
    rows = np.column_stack([means, means - reach, means + reach, reach + margin(POWER), least])
    return [Estimate(*row) for row in rows.tolist()]


def allowance_among(
    changes: Sequence[np.ndarray], groups: Sequence[np.ndarray], together: float = ERROR_RATE
) -> Allowance:
    """Return what the intervals of several arms share, so that they miss at the rate `together`.

    One arm's few trainings say little about how much trainings vary, so all arms pool that, as in
    a repeated-measures analysis of variance with Greenhouse and Geisser's degrees of freedom.

    Args:
        changes: for each fold, `[images, arms]`: each arm less their reference.
    """
    error_rate = error_rate_for_each(np.vstack(changes), together)
    with_reference = (np.pad(fold, ((0, 0), (1, 0))) for fold in changes)
    residuals = [fold - fold.mean(axis=1, keepdims=True) for fold in with_reference]
    _, (by_training, freedom), (by_cell, _) = _clustered(residuals, groups)
    if by_cell.sum() < _ROUNDING**2:
        return Allowance(error_rate)
    covariance = np.cov(np.vstack(residuals).T)
    independent_arms = np.trace(covariance) ** 2 / np.square(covariance).sum()
    inflation = by_training.sum() / by_cell.sum()
    # A training's own luck has heavy tails, so the more there is of it, the less pooling counts.
    return Allowance(error_rate, inflation, independent_arms * freedom / max(1, inflation))


def _clustered(values: Sequence[np.ndarray], groups: Sequence[np.ndarray]) -> list[_Variance]:
    """The variance of each column's mean, clustered by group, by training, and by both at once."""
    stacked = np.vstack(values)
    group = np.unique(np.concatenate(groups), return_inverse=True)[1]
    training = np.repeat(np.arange(len(values)), [len(fold) for fold in values])
    cell = np.unique(group * len(values) + training, return_inverse=True)[1]
    deviations, variances = (stacked - stacked.mean(axis=0)).T / len(stacked), []
    for cluster in (group, training, cell):
        totals = np.array([np.bincount(cluster, column) for column in deviations])
        freedom = max(1, totals.shape[1] - 1)
        variances.append(
            _Variance(np.square(totals).sum(axis=1) * (freedom + 1) / freedom, freedom)
        )
    return variances


def error_rate_for_each(changes: np.ndarray, together: float = ERROR_RATE) -> float:
    """Return the error rate at which the intervals of several arms hold together (Dunnett, 1955).

    Args:
        changes: `[predictions, arms]`, each arm less their shared reference, which correlates them.
    """
    arms = changes.shape[1]
    varying = changes[:, changes.std(axis=0) > 0]
    correlation = 0.0
    if (count := varying.shape[1]) > 1:
        # At most what a shared reference gives. More comes from a few arms that are alike.
        correlation = np.clip(np.corrcoef(varying.T)[np.triu_indices(count, 1)].mean(), 0, 0.5)
    nodes, weights = roots_hermitenorm(32)
    shared, own = np.sqrt(correlation) * nodes, np.sqrt(1 - correlation)

    def surplus_coverage(limit: float) -> float:
        inside = ndtr((limit - shared) / own) - ndtr((-limit - shared) / own)
        return np.average(inside**arms, weights=weights) - (1 - together)

    return float(2 * ndtr(-brentq(surplus_coverage, 1, 6)))


def reach_for_a_verdict(change: Estimate, reference_brier: float) -> float:
    """Return the reach at which an interval would leave zero, or fit within what is negligible."""
    size = abs(change.value)
    return max(size, NEGLIGIBLE * reference_brier - size, _ROUNDING)


def verdict(change: Estimate, reference_brier: float, acted: bool) -> Verdict:
    """Judge an arm by its change in Brier score. Only an arm that `acted` can be negligible."""
    if change.high < -_ROUNDING:
        return "helps"
    if change.low > _ROUNDING:
        return "hurts"
    is_small = max(-change.low, change.high) < NEGLIGIBLE * reference_brier
    return "negligible" if is_small and acted else "unclear"
