"""What one arm did on one fold. Each is saved as it arrives, so a killed study loses little."""

from contextlib import closing
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fitgap.errors import DivergedError, FitgapError
from fitgap.files import read_json, replacing, write_json
from fitgap.scoring.metrics import score
from fitgap.study.arms import Arm
from fitgap.study.design import Fold, Task
from fitgap.training.fitting import Fit, Fitter
from fitgap.training.result import Epoch
from fitgap.training.tensorboard import TensorBoardLog


@dataclass(frozen=True)
class Outcome:
    dev_logits: np.ndarray
    scored_logits: np.ndarray
    train_accuracy: float
    train_loss: float
    best_epoch: int
    history: list[Epoch]

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.train_loss) and np.isfinite(self.scored_logits).all())


def run_task(fitter: Fitter, labels: np.ndarray, task: Task) -> list[Outcome] | None:
    """Return an outcome for each of the task's arms, or None if the loss diverged."""
    fold, train = task.fold, task.fold.train[task.fraction]
    recipe = replace(task.arms[0].recipe, early_stop=all(a.recipe.early_stop for a in task.arms))
    try:
        # A fraction is repeated to full length, so that it differs in data and not in steps.
        fit = fitter.fit(recipe, np.resize(train, len(fold.train[1])), fold.dev, fold.seed)
    except DivergedError:
        return None

    def outcome(fit: Fit) -> Outcome:
        on_train = score(fit.logits(train), labels[train])
        dev, scored = fit.logits(fold.dev), fit.logits(fold.scored)
        return Outcome(dev, scored, on_train.accuracy, on_train.loss, fit.best_epoch, fit.history)

    stopped = fit.stopped_early or fit
    outcomes = [outcome(stopped if arm.recipe.early_stop else fit) for arm in task.arms]
    return outcomes if all(each.is_finite for each in outcomes) else None


@dataclass(frozen=True)
class OutcomeStore:
    folder: Path

    def bind(self, fingerprint: str) -> None:
        """Refuse to mix outcomes from different data or folds."""
        file = self.folder / "design.json"
        if not file.exists():
            write_json(file, {"fingerprint": fingerprint})
        elif read_json(file, dict)["fingerprint"] != fingerprint:
            raise FitgapError(
                f"The images, labels or groups have changed since {self.folder} was begun, and "
                "so would its folds. To start afresh, give a new --out."
            )

    def left_of(self, task: Task) -> Task | None:
        """Return the task for those of its arms that still need it, or None if none does."""
        arms = tuple(
            arm
            for arm in task.arms
            if not (self.has_diverged(arm) or self._file(arm, task.fold, task.fraction).exists())
        )
        return replace(task, arms=arms) if arms else None

    def mark_diverged(self, arm: Arm, fold: Fold) -> None:
        """Record that an arm is out of the study."""
        self._mark(arm).parent.mkdir(parents=True, exist_ok=True)
        write_json(self._mark(arm), {"fold": fold.name})

    def has_diverged(self, arm: Arm) -> bool:
        """Say whether an arm is out of the study."""
        return self._mark(arm).exists()

    def save(self, arm: Arm, fold: Fold, fraction: float, outcome: Outcome) -> None:
        """Save an outcome, and its TensorBoard curves."""
        file = self._file(arm, fold, fraction)
        curves = self.folder / "tensorboard" / arm.name / file.stem
        with closing(TensorBoardLog(curves)) as log:
            log.rewind({})
            for epoch in outcome.history:
                log.add_epoch(epoch, weights={})
        file.parent.mkdir(parents=True, exist_ok=True)
        arrays: dict[str, Any] = vars(outcome) | {"history": list(map(astuple, outcome.history))}
        with replacing(file) as scratch:
            np.savez(scratch, **arrays)

    def load(self, arm: Arm, fold: Fold, fraction: float) -> Outcome:
        """Return a saved outcome."""
        with np.load(self._file(arm, fold, fraction)) as saved:
            fields = {name: a.item() if a.ndim == 0 else a for name, a in saved.items()}
        history = [Epoch(int(row[0]), *row[1:]) for row in fields.pop("history").tolist()]
        return Outcome(**fields, history=history)

    def _mark(self, arm: Arm) -> Path:
        return self.folder / "outcomes" / arm.name / "diverged.json"

    def _file(self, arm: Arm, fold: Fold, fraction: float) -> Path:
        part = "" if fraction == 1 else f"-fraction{fraction}"
        return self.folder / "outcomes" / arm.name / f"{fold.name}{part}.npz"
