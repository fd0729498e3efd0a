"""Scores an arm on each of its folds.

A fold's stopping epoch and temperature are those that suit the other folds of its repeat. That
takes no images from training, and rests on most of them where a dev set has a few dozen.
"""

import math
from dataclasses import astuple, dataclass

import numpy as np

from fitgap.scoring.calibration import best_temperature, calibrated
from fitgap.scoring.metrics import brier, cross_entropy
from fitgap.study.folds import Fold
from fitgap.study.outcomes import Outcome, Snapshot
from fitgap.training.plan import Schedule
from fitgap.training.result import Epoch

# The columns of a fold's measures, in the order of `Change`'s fields.
BRIER, ACCURACY, TRAIN_ACCURACY, GAP = range(4)
_CALIBRATION_IMAGES = 2000


@dataclass(frozen=True)
class ScoredFold:
    """One arm on one fold. Each array has a row for each scored image.

    Attributes:
        kept: which of the outcome's snapshots was scored.
    """

    fold: Fold
    outcome: Outcome
    kept: int
    probabilities: np.ndarray
    measures: np.ndarray

    @property
    def snapshot(self) -> Snapshot:
        return self.outcome.snapshots[self.kept]

    @property
    def logits(self) -> np.ndarray:
        return self.outcome.logits[self.kept]


@dataclass(frozen=True)
class Stopping:
    """How an arm's epoch is picked.

    Attributes:
        calibrates: judge each epoch at its best temperature. Otherwise, as in `train`, the loss
            turns up as soon as the network is overconfident, though its accuracy may still rise.
    """

    schedule: Schedule
    calibrates: bool = False

    def loss(self, logits: np.ndarray, labels: np.ndarray) -> float:
        temperature = best_temperature(*_thinned(logits, labels)) if self.calibrates else 1
        return float(cross_entropy(logits / temperature, labels).mean())


def score_folds(
    folds: list[Fold], outcomes: list[Outcome], labels: np.ndarray, stopping: Stopping | None
) -> list[ScoredFold]:
    """Score the folds of whole repeats. `stopping` is None for an arm without early stopping."""
    scored, pairs = [], list(zip(folds, outcomes, strict=True))
    for fold, outcome in pairs:
        others = [(f, o) for f, o in pairs if f.repeat == fold.repeat and f is not fold]
        theirs = [o for _, o in others]
        their_labels = labels[np.concatenate([f.scored for f, _ in others])]
        index = _stopping_snapshot(theirs, their_labels, stopping) if stopping else math.inf
        kept = _at(outcome, index)
        logits, truth = outcome.logits[kept], labels[fold.scored]
        probabilities = calibrated(logits, *_thinned(_pooled(theirs, index), their_labels))
        correct = logits.argmax(axis=1) == truth
        train = np.full(len(truth), outcome.snapshots[kept].train_accuracy)
        measures = np.column_stack([brier(probabilities, truth), correct, train, train - correct])
        scored.append(ScoredFold(fold, outcome, kept, probabilities, measures))
    return scored


def differences(own: list[ScoredFold], other: list[ScoredFold]) -> list[np.ndarray]:
    """Return one arm's measures less another's, on the folds that both have."""
    return [ours.measures - theirs.measures for ours, theirs in zip(own, other, strict=False)]


def mean_curve(scored: list[ScoredFold]) -> list[Epoch]:
    """Return the mean scores up to the median length. A run that has ended keeps its last."""
    histories = [each.outcome.history for each in scored]
    length = int(np.median([len(history) for history in histories]))
    return [
        Epoch(n, *np.mean([astuple(history[:n][-1])[1:] for history in histories], 0).tolist())
        for n in range(1, length + 1)
    ]


def _stopping_snapshot(outcomes: list[Outcome], labels: np.ndarray, stopping: Stopping) -> float:
    """Early stopping's rule, on the loss of some runs together. Infinity stands for a run's end."""
    schedule, count = stopping.schedule, max(len(outcome.snapshots) for outcome in outcomes)
    best, best_epoch, lowest = 0, 0, math.inf
    for index in range(count):
        epoch = max(outcome.snapshots[_at(outcome, index)].epoch for outcome in outcomes)
        if (loss := stopping.loss(_pooled(outcomes, index), labels)) < lowest:
            best, best_epoch, lowest = index, epoch, loss
        elif epoch - best_epoch >= schedule.patience and epoch >= schedule.shortest:
            break
    return math.inf if best == count - 1 else best


def _thinned(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    stride = 1 + len(labels) // _CALIBRATION_IMAGES
    return logits[::stride], labels[::stride]


def _at(outcome: Outcome, index: float) -> int:
    """Runs take their snapshots at the same epochs, but some end sooner."""
    return int(min(index, len(outcome.snapshots) - 1))


def _pooled(outcomes: list[Outcome], index: float) -> np.ndarray:
    return np.vstack([outcome.logits[_at(outcome, index)] for outcome in outcomes])
