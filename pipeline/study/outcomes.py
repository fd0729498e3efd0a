"""What one arm did on one fold. Each is saved as it arrives, so a killed study loses little."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from fitgap.files import replacing, write_json
from fitgap.study.folds import Fold
from fitgap.training.result import Epoch
from fitgap.training.tensorboard import TensorBoardLog


@dataclass(frozen=True)
class Snapshot:
    epoch: int
    train_accuracy: float
    train_loss: float


@dataclass(frozen=True)
class Outcome:
    """A finished training.

    Attributes:
        snapshots: the epochs that were scored. The last is the one that the run itself kept.
        logits: `[snapshots, scored images, classes]`.
        strengths: those that it searched for.
        epochs_spent: with those of the strengths that were given up.
        cut_short: whether the limit on its epochs came before it had converged.
    """

    snapshots: list[Snapshot]
    logits: np.ndarray
    history: list[Epoch]
    strengths: dict[str, float]
    epochs_spent: int
    cut_short: bool

    @property
    def is_finite(self) -> bool:
        losses = [snapshot.train_loss for snapshot in self.snapshots]
        return bool(np.isfinite(losses).all() and np.isfinite(self.logits).all())


@dataclass(frozen=True)
class OutcomeStore:
    """Holds an outcome for each arm, fold and fraction. That of a diverged training is None."""

    folder: Path

    def has(self, arm: str, fold: Fold, fraction: float) -> bool:
        """Say whether a training has been done."""
        file = self._file(arm, fold, fraction)
        return file.exists() or _divergence_mark(file).exists()

    def save(self, arm: str, fold: Fold, fraction: float, outcome: Outcome | None) -> None:
        """Save an outcome, and its TensorBoard curves."""
        file = self._file(arm, fold, fraction)
        file.parent.mkdir(parents=True, exist_ok=True)
        if outcome is None:
            write_json(_divergence_mark(file), {"fold": fold.name})
            return
        with closing(TensorBoardLog(self.folder / "tensorboard" / arm / file.stem)) as log:
            log.rewind({})
            for epoch in outcome.history:
                log.add_epoch(epoch, weights={})
        record = msgspec.json.encode(vars(outcome) | {"logits": None})
        with replacing(file) as scratch:
            np.savez(scratch, logits=outcome.logits, record=np.array(record))

    def load(self, arm: str, fold: Fold, fraction: float) -> Outcome | None:
        """Return a saved outcome."""
        if _divergence_mark(file := self._file(arm, fold, fraction)).exists():
            return None
        with np.load(file) as saved:
            record = msgspec.json.decode(saved["record"].item())
            return msgspec.convert(record | {"logits": saved["logits"]}, Outcome)

    def _file(self, arm: str, fold: Fold, fraction: float) -> Path:
        part = "" if fraction == 1 else f"-fraction{fraction}"
        return self.folder / "outcomes" / arm / f"{fold.name}{part}.npz"


def _divergence_mark(file: Path) -> Path:
    return file.with_suffix(".diverged.json")
