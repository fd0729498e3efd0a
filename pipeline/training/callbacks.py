"""What happens between epochs: honest scoring, then the decision to stop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from fitgap.errors import DivergedError
from fitgap.models.values import Weights
from fitgap.training.plan import Schedule
from fitgap.training.result import Epoch

# Is shown an epoch's scores, its weights on the device, and the norm of each kernel.
Observer = Callable[[Epoch, Weights, list[float]], None]


@dataclass(eq=False)
class Scoring(keras.callbacks.Callback):
    """Scores train and dev alike after each epoch, and logs `dev_loss` for early stopping.

    Keras's own figures cannot be compared: its training metrics have dropout and augmentation
    on, and its `val_loss` includes the penalty.

    Attributes:
        measure: gives a row for each of `train_count` training images, and then for each of dev.
        weights: the latest that were scored, on the device.
    """

    measure: Callable[[Weights], np.ndarray]
    train_count: int
    observer: Observer | None

    def __post_init__(self) -> None:
        super().__init__()
        self.history: list[Epoch] = []
        self.weights: Weights = {}

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.weights, sizes = self.model.snapshot()
        measures = self.measure(self.weights)
        penalty, *norms = np.asarray(sizes).tolist()
        train_accuracy, train_loss = measures[: self.train_count].mean(axis=0).tolist()
        dev_accuracy, dev_loss = measures[self.train_count :].mean(axis=0).tolist()
        record = Epoch(epoch + 1, train_accuracy, train_loss, dev_accuracy, dev_loss, penalty)
        if not math.isfinite(train_loss + dev_loss + penalty):
            raise DivergedError(f"in epoch {epoch + 1}")
        logs["dev_loss"] = dev_loss
        self.history.append(record)
        if self.observer:
            self.observer(record, self.weights, norms)


class EarlyStopping(keras.callbacks.EarlyStopping):
    """Stops on the dev loss, never before the shortest run, and keeps the best weights.

    Keras's `restore_best_weights` would copy them, and the resident images, to the host.
    """

    def __init__(self, schedule: Schedule, scoring: Scoring, enabled: bool = True) -> None:
        super().__init__(
            monitor="dev_loss",
            mode="min",
            patience=schedule.patience,
            start_from_epoch=schedule.warm_up,
        )
        self.schedule, self._scoring, self.enabled = schedule, scoring, enabled
        self.best_kept: Weights = {}
        self._earlier: Sequence[float] = ()

    def replay(self, dev_losses: Sequence[float], best_kept: Weights) -> None:
        """Have training begin as if epochs with these losses had been run."""
        self._earlier, self.best_kept = dev_losses, best_kept

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        for epoch, loss in enumerate(self._earlier):
            self._judge(epoch, loss)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._judge(epoch, logs["dev_loss"])
        if self.enabled and self.best_epoch == epoch:
            self.best_kept = self._scoring.weights

    def _judge(self, epoch: int, dev_loss: float) -> None:
        if self.enabled:
            super().on_epoch_end(epoch, {"dev_loss": dev_loss})
            self.model.stop_training &= epoch + 1 >= self.schedule.shortest
