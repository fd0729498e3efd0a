"""One training of a study. Its strengths and its length follow from its training loss alone."""

import math
from dataclasses import dataclass, field

import numpy as np

from fitgap.data.stratify import spread_sample
from fitgap.errors import DivergedError
from fitgap.scoring.metrics import score
from fitgap.settings import Recipe
from fitgap.study.budget import WATCHED_IMAGES
from fitgap.study.folds import Fold
from fitgap.study.outcomes import Outcome, Snapshot
from fitgap.study.space import with_values
from fitgap.study.strength_search import FITTED, StrengthSearch
from fitgap.training.fitting import Fit, Fitter
from fitgap.training.plan import Schedule

_NEARLY_FITTED = 0.2  # a training loss, below which held-out scores hardly move
_PROGRESS = 0.03  # the least fall in training loss, over half of a run, that is worth going on for
_SNAPSHOT_SPACING = 1.3
_TRAIN_IMAGES = 500  # that are scored for the gap


@dataclass(frozen=True)
class Training:
    """One recipe on one fold.

    Attributes:
        names: the arms that it serves, which differ only in early stopping.
        keeps_snapshots: whether to score some earlier epochs too, for early stopping to pick from.
        searched: the strengths to find.
        baseline: the reference's training losses on this fold, to judge strengths and length by.
    """

    names: tuple[str, ...]
    recipe: Recipe
    fold: Fold
    fraction: float
    schedule: Schedule
    open_ended: bool = False
    keeps_snapshots: bool = False
    searched: tuple[str, ...] = ()
    baseline: tuple[float, ...] = ()

    def run(self, fitter: Fitter, labels: np.ndarray) -> Outcome | None:
        """Return the outcome, or None if the loss diverged."""
        train, scored = self.fold.train[self.fraction], self.fold.scored
        # A fraction is repeated to full length, so that it differs in data and not in steps.
        repeated = np.resize(train, len(self.fold.train[1]))
        watched = spread_sample(
            scored, labels, WATCHED_IMAGES
        )  # for the curves: it chooses nothing
        counts = np.bincount(labels[train]).tolist()
        search, spent = StrengthSearch(self.recipe, self.searched, self.baseline, counts), 0
        while True:
            recipe, attempt = with_values(self.recipe, search.values), _Attempt(self, search)
            try:
                history = fitter.fit(
                    recipe, repeated, watched, self.fold.seed, attempt.is_over
                ).history
            except DivergedError:
                return None
            spent += len(history)
            if not attempt.is_rejected:
                break

        sample, fits = spread_sample(train, labels, _TRAIN_IMAGES), attempt.fits()
        scores = (score(fit.logits(sample), labels[sample]) for fit in fits)
        was_improving = fits[-1].best_epoch > len(history) * 2 / 3
        outcome = Outcome(
            snapshots=[
                Snapshot(f.best_epoch, s.accuracy, s.loss)
                for f, s in zip(fits, scores, strict=True)
            ],
            logits=np.stack([fit.logits(scored) for fit in fits]),
            history=history,
            strengths=search.values,
            epochs_spent=spent,
            cut_short=self.open_ended and not attempt.has_converged and was_improving,
        )
        return outcome if outcome.is_finite else None


@dataclass
class _Attempt:
    """Follows a run at one strength, and keeps the fits that will be scored."""

    training: Training
    search: StrengthSearch
    is_rejected: bool = False
    has_converged: bool = False
    _kept: Fit = field(init=False)
    _snapshots: list[Fit] = field(default_factory=list)

    def is_over(self, fit: Fit) -> bool:
        training, losses = self.training, [epoch.train_loss for epoch in fit.history]
        # At a constant rate the loss jumps about, so an open-ended run keeps its lowest.
        if not training.open_ended or losses[-1] == min(losses):
            self._kept = fit
        if training.keeps_snapshots and len(losses) >= self._next_snapshot():
            self._snapshots.append(fit)
        self.has_converged = training.open_ended and has_converged(
            losses, training.schedule, len(training.baseline)
        )
        is_due = len(losses) == self.search.epoch or (
            self.has_converged and len(losses) < self.search.epoch
        )
        self.is_rejected = is_due and self.search.rejects(losses)
        return self.is_rejected or self.has_converged

    def fits(self) -> list[Fit]:
        return [
            *(fit for fit in self._snapshots if fit.best_epoch < self._kept.best_epoch),
            self._kept,
        ]

    def _next_snapshot(self) -> int:
        if not self._snapshots:
            return self.training.schedule.warm_up + 1
        return math.ceil(self._snapshots[-1].best_epoch * _SNAPSHOT_SPACING)


def has_converged(losses: list[float], schedule: Schedule, baseline_epochs: int = 0) -> bool:
    """Say whether a run has fitted its training images, or has stopped getting any closer.

    One that is slower than the baseline need only come near, which takes half of the time.
    """
    if losses[-1] <= (_NEARLY_FITTED if 0 < baseline_epochs <= len(losses) else FITTED):
        return len(losses) > schedule.warm_up
    lately = max(schedule.patience, len(losses) // 2)
    is_due = len(losses) >= schedule.shortest and len(losses) > lately
    return is_due and min(losses[:-lately]) - min(losses) < _PROGRESS
