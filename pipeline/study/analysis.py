"""From the outcomes of all runs to the findings of a study."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import median_low
from typing import NamedTuple

import numpy as np

from fitgap.data.collection import Collection
from fitgap.errors import DivergedError
from fitgap.scoring import intervals
from fitgap.scoring.intervals import Allowance, Estimate
from fitgap.scoring.metrics import score
from fitgap.scoring.review import Review, review
from fitgap.settings import Recipe
from fitgap.study.arms import Arm
from fitgap.study.design import Design
from fitgap.study.findings import ArmResult, Change, LearningPoint, Study
from fitgap.study.folds import Fold
from fitgap.study.held_out import (
    ACCURACY,
    BRIER,
    GAP,
    TRAIN_ACCURACY,
    ScoredFold,
    Stopping,
    differences,
    mean_curve,
    score_folds,
)
from fitgap.study.outcomes import Outcome
from fitgap.study.space import with_values
from fitgap.training.result import Machine

Load = Callable[[str, Fold, float], Outcome | None]
Scored = list[ScoredFold]

_NOTABLE = 0.02
# A change in training loss, at any epoch. Where the reference learns little, a share of its fall.
_ACTED, _ACTED_SHARE = 0.05, 0.1


class _Means(NamedTuple):
    accuracy: float
    balanced_accuracy: float
    brier: float
    train_accuracy: float
    loss: float
    train_loss: float


_HIGHEST_MEANS = _Means(1, 1, 1, 1, np.inf, np.inf)


def score_arms(
    design: Design, labels: np.ndarray, load: Load, repeats: Mapping[str, int]
) -> dict[Arm, dict[float, Scored]]:
    """Score each arm that never diverged, at each of its fractions, on its number of repeats."""
    scored = {}
    for arm in design.arms:
        folds = [fold for fold in design.folds if fold.repeat < repeats[arm.name]]
        stopping = None
        if arm.recipe.early_stop:
            stopping = Stopping(design.schedule(arm.recipe), calibrates=arm.is_tuned)
        loaded = {
            fraction: [each for fold in folds if (each := load(arm.name, fold, fraction))]
            for fraction in design.fractions_of(arm)
        }
        if all(len(outcomes) == len(folds) for outcomes in loaded.values()):
            scored[arm] = {f: score_folds(folds, o, labels, stopping) for f, o in loaded.items()}
    return scored


def analyse(
    design: Design,
    collection: Collection,
    load: Load,
    repeats: Mapping[str, int],
    machine: Machine,
    together: float,
) -> Study:
    """Return the findings so far. The first arm that has not diverged is the reference.

    Args:
        together: the chance that any arm's interval misses.
    """
    if not (scored := score_arms(design, collection.labels, load, repeats)):
        raise DivergedError("in every arm, so the study is over")
    whole = {arm: fractions[1] for arm, fractions in scored.items()}
    reference = next(iter(whole))
    allowances = _allowances(collection, [*whole.values()], together)
    results = [
        _arm_result(collection, arm, own, reference, whole[reference], allowances, design.dropped)
        for arm, own in whole.items()
    ]
    best = _best(results)
    return Study(
        classes=collection.classes,
        count=len(design.pool),
        majority_accuracy=float(
            np.bincount(collection.labels[design.pool]).max() / len(design.pool)
        ),
        folds=design.fold_count,
        repeats=max(repeats.values()),
        machine=machine,
        arms=results,
        best=results[best].name,
        learning_curve=[
            point for arm, own in scored.items() for point in _learning_curve(collection, arm, own)
        ],
        review=_review(collection, design.pool, [*whole.values()][best]),
        diverged=[arm.name for arm in design.arms if arm not in scored],
    )


def _allowances(collection: Collection, scored: list[Scored], together: float) -> list[Allowance]:
    """One for each measure, from the folds that every arm has run."""
    shared = scored[0][: min(map(len, scored))]
    by_fold = [
        *map(
            np.dstack, zip(*(differences(own, shared) for own in scored[1:] or scored), strict=True)
        )
    ]
    groups = [collection.groups[each.fold.scored] for each in shared]
    return [
        intervals.allowance_among([fold[:, measure] for fold in by_fold], groups, together)
        for measure in (BRIER, ACCURACY, TRAIN_ACCURACY, GAP)
    ]


def _estimates(
    collection: Collection,
    own: Scored,
    less: Scored | None = None,
    allowance: Allowance | None = None,
) -> list[Estimate]:
    values = differences(own, less) if less else [each.measures for each in own]
    groups = [collection.groups[each.fold.scored] for each in own[: len(values)]]
    found = intervals.estimate(values, groups, allowance)
    return [replace(each, low=max(each.low, -1), high=min(each.high, 1)) for each in found]


def _arm_result(
    collection: Collection,
    arm: Arm,
    own: Scored,
    reference: Arm,
    theirs: Scored,
    allowances: list[Allowance],
    dropped: int,
) -> ArmResult:
    intervals_of, paired = _estimates(collection, own), theirs[: len(own)]
    changes = (_estimates(collection, own, paired, a)[n] for n, a in enumerate(allowances))
    change = None if arm == reference else Change(*changes)
    acted = _switches(arm.recipe) == _switches(reference.recipe) or _has_acted(own, paired)
    # An arm that stopped sooner met easier or harder folds. The reference shows by how much.
    ours, on_ours, on_all = (_means(each, collection.labels) for each in (own, paired, theirs))
    means = _Means(*np.clip(ours + (on_all - on_ours), 0, _HIGHEST_MEANS).tolist())
    gap, count = (
        means.train_accuracy - means.accuracy,
        sum(len(each.measures) for each in own if each.fold.repeat == 0),
    )
    uncorrected = None
    if collection.corrected:
        lost = _Means(*(ours - _means(own, collection.original_labels))).accuracy
        uncorrected = float(means.accuracy - lost) * count / (count + dropped)
    # With no mistakes there is no variance, which would claim certainty.
    low, high = intervals.accuracy_interval(means.accuracy, count)
    reach, gap_reach = intervals_of[ACCURACY].reach, intervals_of[GAP].reach
    return ArmResult(
        name=arm.name,
        verdict=intervals.verdict(change.brier, _Means(*on_ours).brier, acted)
        if change
        else "baseline",
        **means._asdict(),
        gap=gap,
        gap_loss=means.loss - means.train_loss,
        accuracy_interval=(
            max(0, min(low, means.accuracy - reach)),
            min(1, max(high, means.accuracy + reach)),
        ),
        gap_interval=(gap - gap_reach, gap + gap_reach),
        change=change,
        gap_closed_by_fitting_less=change is not None and _only_fits_less(change),
        kept_epoch=median_low(each.snapshot.epoch for each in own),
        recipe=_typical_recipe(arm, own),
        curve=mean_curve(own),
        acted=acted,
        repeats=own[-1].fold.repeat + 1,
        strengths={n: [each.outcome.strengths[n] for each in own] for n in arm.searched},
        cut_short=2 * sum(each.outcome.cut_short for each in own) > len(own),
        uncorrected_accuracy=uncorrected,
    )


def _means(scored: Scored, labels: np.ndarray) -> np.ndarray:
    positions = np.concatenate([each.fold.scored for each in scored])
    held_out = score(np.vstack([each.logits for each in scored]), labels[positions])
    measures = np.vstack([each.measures for each in scored]).mean(axis=0)
    scores = (
        held_out.accuracy,
        held_out.balanced_accuracy,
        measures[BRIER],
        measures[TRAIN_ACCURACY],
    )
    return np.array(_Means(*scores, held_out.loss, _train_loss(scored)))


def _best(results: list[ArmResult]) -> int:
    """A reference that makes no mistake stays. An arm that did nothing never wins."""
    if results[0].accuracy == 1:
        return 0
    return int(np.argmin([each.brier if each.acted else np.inf for each in results]))


def _typical_recipe(arm: Arm, own: Scored) -> Recipe:
    """With the median of the strengths and of the lengths that the folds found."""
    strengths = {n: median_low(each.outcome.strengths[n] for each in own) for n in arm.searched}
    recipe = with_values(arm.recipe, strengths)
    if recipe.early_stop and not arm.is_tuned:
        return replace(recipe, epochs=median_low(each.outcome.snapshots[-1].epoch for each in own))
    return replace(recipe, epochs=median_low(each.snapshot.epoch for each in own), early_stop=False)


def _switches(recipe: Recipe) -> object:
    """Whatever has a strength, and so could be too weak to matter."""
    return recipe.reg, recipe.augment, recipe.weight_decay


def _train_loss(scored: Scored) -> float:
    weights = [len(each.measures) for each in scored]
    return float(np.average([each.snapshot.train_loss for each in scored], weights=weights))


def _has_acted(own: Scored, reference: Scored) -> bool:
    """Whether the arm fitted its training images otherwise, on the way or in the end."""
    ours, theirs = ([epoch.train_loss for epoch in mean_curve(arm)] for arm in (own, reference))
    changes = [a - b for a, b in zip(ours, theirs, strict=False)]
    largest = max(map(abs, [*changes, _train_loss(own) - _train_loss(reference)]))
    fall = theirs[0] - min(theirs)
    return largest >= (min(_ACTED, _ACTED_SHARE * fall) if fall else _ACTED)


def _only_fits_less(change: Change) -> bool:
    closed = -change.gap.value
    return closed > _NOTABLE and change.accuracy.value < min(_NOTABLE, closed / 4)


def _review(collection: Collection, pool: np.ndarray, scored: Scored) -> Review:
    out_of_fold = np.empty((scored[-1].fold.repeat + 1, len(pool), len(collection.classes)))
    for each in scored:
        out_of_fold[each.fold.repeat, np.searchsorted(pool, each.fold.scored)] = each.probabilities
    return review(collection, pool, out_of_fold)


def _learning_curve(
    collection: Collection, arm: Arm, scored: dict[float, Scored]
) -> list[LearningPoint]:
    points = []
    for fraction in sorted(scored) if len(scored) > 1 else ():
        own = scored[fraction]
        means, gain = _estimates(collection, own), _estimates(collection, scored[1], own)[ACCURACY]
        count = round(np.mean([len(each.fold.train[fraction]) for each in own]))
        train_accuracy = means[TRAIN_ACCURACY].value
        points.append(
            LearningPoint(arm.name, fraction, count, train_accuracy, means[ACCURACY], gain)
        )
    return points
