"""What happens between epochs: honest scoring, then the decision to stop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from fitgap.errors import FitgapError
from fitgap.models.strengths import Strengths
from fitgap.training.metrics import Score
from fitgap.training.plan import Schedule
from fitgap.training.records import Epoch

Weights = Sequence[np.ndarray]
Observer = Callable[[Epoch, Weights], None]


@dataclass(eq=False)
class Scoring(keras.callbacks.Callback):
    """Scores train and dev alike after each epoch, and logs `dev_loss` for early stopping.

    Keras's own figures cannot be compared: its training metrics have dropout and augmentation
    on, and its `val_loss` includes the penalty.
    """

    score_train: Callable[[], Score]
    score_dev: Callable[[], Score]
    strengths: Strengths
    observers: Sequence[Observer]

    def __post_init__(self) -> None:
        super().__init__()
        self.history: list[Epoch] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        train, dev = self.score_train(), self.score_dev()
        if not math.isfinite(logs["loss"] + train.loss + dev.loss):
            raise FitgapError(
                f"The loss turned NaN or infinite in epoch {epoch + 1}. "
                "Lower --learning-rate, or the strength of the penalty."
            )
        weights = self.model.network.snapshot()
        penalty = sum(
            (l2 and l2 * float(np.square(kernel).sum())) + (l1 and l1 * float(np.abs(kernel).sum()))
            for kernel, l1, l2 in zip(
                weights[::2], self.strengths.l1, self.strengths.l2, strict=True
            )
        )
        logs["dev_loss"] = dev.loss
        record = Epoch(epoch + 1, train.accuracy, train.loss, dev.accuracy, dev.loss, penalty)
        self.history.append(record)
        for observe in self.observers:
            observe(record, weights)


class EarlyStopping(keras.callbacks.EarlyStopping):
    """Stops on the dev loss, never before the shortest run, and restores the best network.

    Keras's own restoring would copy the resident images at each improvement.

    Args:
        enforce: if false, only notes where it would have stopped and what it would have kept.
    """

    def __init__(self, schedule: Schedule, enforce: bool = True) -> None:
        super().__init__(
            monitor="dev_loss",
            mode="min",
            patience=schedule.patience,
            start_from_epoch=schedule.warm_up,
        )
        self.shortest, self.enforce = schedule.shortest, enforce
        self.epochs_run, self.decided = 0, False

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.decided:
            return
        super().on_epoch_end(epoch, logs)
        if self.best_epoch == epoch:
            self.best_network = self.model.network.snapshot()
        self.epochs_run = epoch + 1
        self.decided = self.model.stop_training and self.epochs_run >= self.shortest
        self.model.stop_training = self.decided and self.enforce

    def on_train_end(self, logs: Any = None) -> None:
        if self.enforce:
            self.model.network.restore(self.best_network)
