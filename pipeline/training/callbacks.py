"""What happens between epochs: honest scoring, then the decision to stop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras

from fitgap.errors import DivergedError
from fitgap.models.network import values_of
from fitgap.models.values import Weights
from fitgap.scoring.metrics import Score
from fitgap.training.plan import Schedule
from fitgap.training.result import Epoch

Observer = Callable[[Epoch, Weights], None]


@dataclass(eq=False)
class Scoring(keras.callbacks.Callback):
    """Scores train and dev alike after each epoch, and logs `dev_loss` for early stopping.

    Keras's own figures cannot be compared: its training metrics have dropout and augmentation
    on, and its `val_loss` includes the penalty.
    """

    score_train_and_dev: Callable[[Weights], tuple[Score, Score]]
    observer: Observer | None

    def __post_init__(self) -> None:
        super().__init__()
        self.history: list[Epoch] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.model.finish_epoch()
        train, dev = self.score_train_and_dev(self.model.kept)
        if not math.isfinite(logs["loss"] + train.loss + dev.loss):
            raise DivergedError(f"in epoch {epoch + 1}")
        penalty = self.model.network.penalty()
        logs["dev_loss"] = dev.loss
        record = Epoch(epoch + 1, train.accuracy, train.loss, dev.accuracy, dev.loss, penalty)
        self.history.append(record)
        if self.observer:
            self.observer(record, values_of(self.model.kept))


class EarlyStopping(keras.callbacks.EarlyStopping):
    """Stops on the dev loss, never before the shortest run, and keeps the best weights.

    Keras's `restore_best_weights` would copy the resident images at each improvement.
    """

    def __init__(self, schedule: Schedule, enabled: bool = True) -> None:
        super().__init__(
            monitor="dev_loss",
            mode="min",
            patience=schedule.patience,
            start_from_epoch=schedule.warm_up,
        )
        self.schedule, self.enabled = schedule, enabled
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
            self.best_kept = values_of(self.model.kept)

    def _judge(self, epoch: int, dev_loss: float) -> None:
        if self.enabled:
            super().on_epoch_end(epoch, {"dev_loss": dev_loss})
            self.model.stop_training &= epoch + 1 >= self.schedule.shortest
