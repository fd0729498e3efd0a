"""Optuna's search, as a source of tasks: each candidate runs fold by fold until it is pruned."""

import os
import time
import warnings
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState
from scipy.stats import sem

from fitgap.errors import DivergedError, FitgapError
from fitgap.scoring.calibration import calibrated
from fitgap.scoring.metrics import brier
from fitgap.settings import Recipe, TuneSettings
from fitgap.study import space
from fitgap.study.folds import Fold
from fitgap.study.tuning.selection import Candidate, Tuning, select
from fitgap.training.fitting import Fitter

_STUDY_NAME = "search"
_RANDOM_START = 6
# Just above 1/4, so that a candidate which loses its first two folds to the best goes no further.
_PRUNING_P = 0.3
_MOST_DIVERGED = 10
_STATES: dict[TrialState, Any] = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned"}


@dataclass(frozen=True)
class FoldTrial:
    """One candidate on one fold."""

    candidate: str
    recipe: Recipe
    fold: Fold

    def run(self, fitter: Fitter, labels: np.ndarray) -> float | None:
        """Return the calibrated Brier score of the scored images, or None if the loss diverged."""
        fold = self.fold
        try:
            fit = fitter.fit(self.recipe, fold.train[1], fold.dev, fold.seed)
        except DivergedError:
            return None
        dev, scored = fit.logits(fold.dev), fit.logits(fold.scored)
        if not np.isfinite(scored).all():
            return None
        return float(brier(calibrated(scored, dev, labels[fold.dev]), labels[fold.scored]).mean())


class Search:
    """Varies a recipe. It carries on from whatever `journal` holds."""

    def __init__(
        self, settings: TuneSettings, recipe: Recipe, folds: list[Fold], journal: Path
    ) -> None:
        self._settings, self._recipe, self._folds = settings, recipe, folds
        self._space: dict[str, BaseDistribution] = {
            name: FloatDistribution(
                min(d.weakest, d.strongest), max(d.weakest, d.strongest), log=d.log
            )
            for name, d in space.search_space(self._recipe).items()
        }
        if not self._space:
            raise FitgapError("There is nothing to tune: the rate and every strength are given.")
        self._study = _open_study(journal, settings.seed)
        if not self._study.trials:
            self._study.enqueue_trial(space.usual_values(self._recipe))
        for killed in self._study.get_trials(states=[TrialState.RUNNING]):
            self._study.tell(killed.number, state=TrialState.FAIL)
            self._study.enqueue_trial(killed.params)
        self._began = time.monotonic() - self._study.user_attrs.get("seconds", 0)
        self._running: dict[str, tuple[optuna.Trial, list[float]]] = {}
        self._waiting: deque[str] = deque()

    @property
    def seconds(self) -> float:
        """Spent so far, before any interruption too."""
        return time.monotonic() - self._began

    def take(self) -> FoldTrial | None:
        """Return the next task. Out of time, it goes on until one candidate has run every fold."""
        states = [candidate.state for candidate in _candidates(self._study)]
        late = self.seconds > self._settings.search_seconds
        if late and "complete" in states:
            return None
        if not self._waiting:
            begun = len(states) - states.count("unfinished") + len(self._running)
            hopeless = "complete" not in states and states.count("diverged") >= _MOST_DIVERGED
            if hopeless or (late and self._running) or begun >= (self._settings.trials or np.inf):
                return None
            trial = self._study.ask(self._space)
            self._running[str(trial.number)] = trial, []
            self._waiting.append(str(trial.number))
        trial, scores = self._running[name := self._waiting.popleft()]
        recipe = space.with_values(self._recipe, space.rounded(trial.params))
        return FoldTrial(name, recipe, self._folds[len(scores)])

    def report(self, task: FoldTrial, score: float | None) -> None:
        """Take in a finished task, and decide whether its candidate goes on."""
        trial, scores = self._running.pop(name := task.candidate)
        self._study.set_user_attr("seconds", self.seconds)
        if score is None:
            trial.set_user_attr("diverged", True)
            self._study.tell(trial, state=TrialState.FAIL)
            return
        scores.append(score)
        trial.report(scores[-1], step=len(scores))
        if len(scores) == len(self._folds):
            self._study.tell(trial, fmean(scores))
        elif trial.should_prune():
            self._study.tell(trial, state=TrialState.PRUNED)
        else:
            self._running[name] = trial, scores
            self._waiting.append(name)

    def conclude(self, image_count: int) -> Tuning:
        """Choose among the candidates so far."""
        return select(_candidates(self._study), image_count, self.seconds)


def read_journal(file: Path) -> tuple[list[Candidate], float]:
    """Return the candidates of a search and the seconds that it has spent, and write nothing."""
    if not (file.exists() and b"\n" in file.read_bytes()):
        return [], 0.0
    study = optuna.load_study(study_name=_STUDY_NAME, storage=_storage(file))
    return _candidates(study), study.user_attrs.get("seconds", 0.0)


def _storage(file: Path) -> JournalStorage:
    lock: Any = _FolderIsLocked()
    return JournalStorage(JournalFileBackend(str(file), lock))


def _open_study(file: Path, seed: int) -> optuna.Study:
    if file.exists():  # a full disk can leave half a line, which Optuna would build on
        os.truncate(file, file.read_bytes().rfind(b"\n") + 1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        study = optuna.create_study(
            storage=_storage(file),
            study_name=_STUDY_NAME,
            pruner=optuna.pruners.WilcoxonPruner(p_threshold=_PRUNING_P),
            load_if_exists=True,
        )
        # A search that carries on must not draw its first candidates again.
        own_seed = int(np.random.SeedSequence([seed, len(study.trials)]).generate_state(1)[0])
        study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_START, seed=own_seed, multivariate=True, constant_liar=True
        )
    return study


class _FolderIsLocked:
    """In place of Optuna's lock file, which a killed search would leave behind."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _candidates(study: optuna.Study) -> list[Candidate]:
    return [_candidate(trial) for trial in study.get_trials(deepcopy=False) if trial.params]


def _candidate(trial: FrozenTrial) -> Candidate:
    scores, values = list(trial.intermediate_values.values()), space.rounded(trial.params)
    return Candidate(
        number=trial.number,
        state=_STATES.get(trial.state, "diverged" if trial.user_attrs else "unfinished"),
        values=values,
        folds=len(scores),
        brier=fmean(scores) if scores else None,
        standard_error=float(sem(scores)) if scores[1:] else None,
        regularisation=space.regularisation(values),
    )
