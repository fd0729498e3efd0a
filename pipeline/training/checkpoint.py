"""Saves all of a run's state between epochs, so that it can carry on as if never interrupted."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import keras
import msgspec
import numpy as np

from fitgap.files import replacing
from fitgap.models.network import values_of
from fitgap.training.background import Background
from fitgap.training.callbacks import EarlyStopping, Scoring
from fitgap.training.result import Epoch
from fitgap.training.tensorboard import TensorBoardLog

_SHARE_OF_TIME = 0.02  # that saving may take


@dataclass(frozen=True)
class _Position:
    """The data order needs no state: it follows from the seed and the epoch."""

    history: list[Epoch]
    is_over: bool
    log_mark: dict[str, int]


class Checkpoint(keras.callbacks.Callback):
    """Writes on the same `background` as `log`, so that each checkpoint matches the curves."""

    def __init__(self, file: Path, log: TensorBoardLog, background: Background) -> None:
        super().__init__()
        self._file, self._log, self._background, self._due = file, log, background, 0.0

    def resume(
        self, variables: list[keras.Variable], scoring: Scoring, stopping: EarlyStopping
    ) -> int:
        """Put back what was last saved of these, if anything, and return the epoch to start at."""
        self._variables, self._scoring, self._stopping = variables, scoring, stopping
        saved = {}
        # None yet, or one that a power cut left unwritten.
        with (
            suppress(FileNotFoundError, EOFError, ValueError, BadZipFile),
            np.load(self._file) as file,
        ):
            saved = dict(file)
        values = [value for name, value in saved.items() if name.startswith("arr_")]
        # Another backend or release may lay its state out otherwise. Then the run starts over.
        if [value.shape for value in values] != [tuple(each.shape) for each in variables]:
            self._log.rewind({})
            return 0
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
        position = msgspec.json.decode(saved["position"].tobytes(), type=_Position)
        self._log.rewind(position.log_mark)
        scoring.history += position.history
        best = {name[5:]: value for name, value in saved.items() if name.startswith("best/")}
        stopping.replay([epoch.dev_loss for epoch in position.history], best)
        return stopping.schedule.longest if position.is_over else len(position.history)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        is_over = self.model.stop_training or epoch + 1 == self._stopping.schedule.longest
        if not is_over and time.monotonic() < self._due:
            return
        began, self._due = time.monotonic(), math.inf
        values = [variable.numpy() for variable in self._variables]
        history, best = [*self._scoring.history], self._stopping.best_kept

        def write() -> None:
            position = _Position(history, is_over, self._log.mark())
            arrays: dict[str, Any] = {
                "position": np.frombuffer(msgspec.json.encode(position), np.uint8),
                **{f"best/{name}": value for name, value in values_of(best).items()},
            }
            with replacing(self._file) as scratch:
                np.savez(scratch, *values, **arrays)
            self._due = began + (time.monotonic() - began) / _SHARE_OF_TIME

        self._background.do(write)
