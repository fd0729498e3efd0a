"""From the outcomes of all runs to the findings of a study."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np

from fitgap.data.collection import Collection
from fitgap.scoring.calibration import calibrated
from fitgap.scoring.intervals import accuracy_interval, error_rate_for_each, estimate, verdict
from fitgap.scoring.metrics import brier, score
from fitgap.scoring.review import review
from fitgap.study.arms import Arm
from fitgap.study.design import Design, Fold
from fitgap.study.findings import ArmResult, Change, LearningPoint, Study
from fitgap.study.outcomes import Outcome
from fitgap.training.result import Epoch, Machine

Load = Callable[[Arm, Fold, float], Outcome]

# The columns of a fold's measures, in the order of `Change`'s fields.
_BRIER, _ACCURACY, _TRAIN_ACCURACY, _GAP = range(4)
_NOTABLE = 0.02
_ACTED = 0.05  # a change in training loss, at any epoch
_CALIBRATION_IMAGES = 2000


class _Scored(NamedTuple):
    """One arm. Each list has an item for each fold, and each array a row for each scored image."""

    outcomes: list[Outcome]
    probabilities: list[np.ndarray]
    measures: list[np.ndarray]

    @property
    def curve(self) -> list[Epoch]:
        return _mean_curve([outcome.history for outcome in self.outcomes])

    def less(self, other: "_Scored") -> list[np.ndarray]:
        return [own - theirs for own, theirs in zip(self.measures, other.measures, strict=True)]


def analyse(
    design: Design,
    collection: Collection,
    load: Load,
    machine: Machine,
    diverged: Sequence[str] = (),
) -> Study:
    """Return the findings. The first arm that has not `diverged` is the reference."""
    curve_arms = [arm for arm in design.curve_arms if design.fractions and arm.name not in diverged]
    design = replace(design, arms=[arm for arm in design.arms if arm.name not in diverged])
    scored = [_score(design, collection, load, arm, 1.0) for arm in design.arms]
    changes = [np.vstack(own.less(scored[0]))[:, _BRIER] for own in scored[1:] or scored]
    error_rate = error_rate_for_each(np.column_stack(changes))
    results = [
        _arm_result(design, collection, arm, own, scored[0], error_rate)
        for arm, own in zip(design.arms, scored, strict=True)
    ]
    best = int(np.argmin([result.brier for result in results]))
    last = design.folds[-1]
    out_of_fold = np.empty((last.repeat + 1, len(design.pool), len(collection.classes)))
    for fold, probabilities in zip(design.folds, scored[best].probabilities, strict=True):
        out_of_fold[fold.repeat, np.searchsorted(design.pool, fold.scored)] = probabilities
    return Study(
        classes=collection.classes,
        count=len(design.pool),
        majority_accuracy=float(
            np.bincount(collection.labels[design.pool]).max() / len(design.pool)
        ),
        folds=last.number + 1,
        repeats=last.repeat + 1,
        machine=machine,
        arms=results,
        best=results[best].name,
        learning_curve=_learning_curve(design, curve_arms, collection, load),
        review=review(collection, design.pool, out_of_fold),
        diverged=list(diverged),
    )


def _score(
    design: Design, collection: Collection, load: Load, arm: Arm, fraction: float
) -> _Scored:
    scored = _Scored([load(arm, fold, fraction) for fold in design.folds], [], [])
    for fold, outcome in zip(design.folds, scored.outcomes, strict=True):
        labels = collection.labels[fold.scored]
        logits, positions = _held_out_elsewhere(fold, design.folds, scored.outcomes)
        probabilities = calibrated(outcome.scored_logits, logits, collection.labels[positions])
        correct = outcome.scored_logits.argmax(axis=1) == labels
        train = np.full(len(labels), outcome.train_accuracy)
        scored.probabilities.append(probabilities)
        scored.measures.append(
            np.column_stack([brier(probabilities, labels), correct, train, train - correct])
        )
    return scored


def _held_out_elsewhere(
    fold: Fold, folds: list[Fold], outcomes: list[Outcome]
) -> tuple[np.ndarray, np.ndarray]:
    """The logits and positions that choose a fold's temperature. None is of an image in the fold.

    They are those of its own dev images, and those that its repeat scores in the other folds.
    """
    parts = [
        (outcome.dev_logits, other.dev) if other is fold else (outcome.scored_logits, other.scored)
        for other, outcome in zip(folds, outcomes, strict=True)
        if other.repeat == fold.repeat
    ]
    logits, positions = map(np.concatenate, zip(*parts, strict=True))
    stride = 1 + len(positions) // _CALIBRATION_IMAGES
    return logits[::stride], positions[::stride]


def _groups(design: Design, collection: Collection) -> list[np.ndarray]:
    return [collection.groups[fold.scored] for fold in design.folds]


def _arm_result(
    design: Design,
    collection: Collection,
    arm: Arm,
    own: _Scored,
    reference: _Scored,
    error_rate: float,
) -> ArmResult:
    groups = _groups(design, collection)
    means = estimate(own.measures, groups)
    change = (
        None if own is reference else Change(*estimate(own.less(reference), groups, error_rate))
    )
    acted, reference_brier = (
        _has_acted(own, reference),
        np.vstack(reference.measures)[:, _BRIER].mean(),
    )
    held_out = score(
        np.vstack([outcome.scored_logits for outcome in own.outcomes]),
        collection.labels[np.concatenate([fold.scored for fold in design.folds])],
    )
    train_loss = float(
        np.average([o.train_loss for o in own.outcomes], weights=[*map(len, groups)])
    )
    # With no mistakes there is no variance, which would claim certainty.
    accuracy, (low, high) = means[_ACCURACY], accuracy_interval(held_out.accuracy, len(design.pool))
    return ArmResult(
        name=arm.name,
        verdict="baseline" if change is None else verdict(change.brier, reference_brier, acted),
        accuracy=held_out.accuracy,
        balanced_accuracy=held_out.balanced_accuracy,
        loss=held_out.loss,
        brier=means[_BRIER].value,
        train_accuracy=means[_TRAIN_ACCURACY].value,
        train_loss=train_loss,
        gap=means[_GAP].value,
        gap_loss=held_out.loss - train_loss,
        accuracy_interval=(max(0, min(low, accuracy.low)), min(1, max(high, accuracy.high))),
        gap_interval=(means[_GAP].low, means[_GAP].high),
        change=change,
        gap_closed_by_fitting_less=change is not None and _only_fits_less(change),
        kept_epoch=round(np.median([outcome.best_epoch for outcome in own.outcomes])),
        recipe=arm.recipe,
        curve=own.curve,
        acted=acted,
    )


def _has_acted(own: _Scored, reference: _Scored) -> bool:
    """Whether the arm fitted its training images otherwise, on the way or in the end."""
    epochs = zip(own.curve, reference.curve, strict=False)
    ends = zip(own.outcomes, reference.outcomes, strict=True)
    changes = [ours.train_loss - theirs.train_loss for ours, theirs in epochs]
    changes.append(float(np.mean([ours.train_loss - theirs.train_loss for ours, theirs in ends])))
    return max(map(abs, changes)) >= _ACTED


def _only_fits_less(change: Change) -> bool:
    closed = -change.gap.value
    return closed > _NOTABLE and change.accuracy.value < min(_NOTABLE, closed / 4)


def _mean_curve(histories: list[list[Epoch]]) -> list[Epoch]:
    length = int(np.median([len(history) for history in histories]))
    return [
        Epoch(at + 1, *np.mean([astuple(h[at])[1:] for h in histories if at < len(h)], 0).tolist())
        for at in range(length)
    ]


def _learning_curve(
    design: Design, arms: list[Arm], collection: Collection, load: Load
) -> list[LearningPoint]:
    points, groups = [], _groups(design, collection)
    for arm in arms:
        scored = {
            part: _score(design, collection, load, arm, part) for part in (*design.fractions, 1.0)
        }
        for fraction, own in scored.items():
            means = estimate(own.measures, groups)
            count = round(np.mean([len(fold.train[fraction]) for fold in design.folds]))
            gain = estimate(scored[1].less(own), groups)[_ACCURACY]
            train_accuracy = means[_TRAIN_ACCURACY].value
            points.append(
                LearningPoint(arm.name, fraction, count, train_accuracy, means[_ACCURACY], gain)
            )
    return points
