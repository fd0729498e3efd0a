"""A run's TensorBoard logs. Train and dev use the same tags, so their curves are overlaid."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from tensorboardX import SummaryWriter
from tensorboardX.summary import hparams

from fitgap.models.architecture import Weights
from fitgap.training.records import Epoch

_HISTOGRAM_EVERY = 5
_HISTOGRAM_VALUES = 20_000


class TensorBoardLog:
    """Writes `folder/train` and `folder/dev`. Close it when the run is over."""

    def __init__(self, folder: Path, layer_names: Sequence[str] = ()) -> None:
        self._train = SummaryWriter(str(folder.resolve() / "train"), flush_secs=5)
        self._dev = SummaryWriter(str(folder.resolve() / "dev"), flush_secs=5)
        self._layer_names = layer_names

    def add_epoch(self, epoch: Epoch, weights: Weights) -> None:
        step = epoch.number
        self._train.add_scalar("accuracy", epoch.train_accuracy, step)
        self._dev.add_scalar("accuracy", epoch.dev_accuracy, step)
        self._train.add_scalar("loss", epoch.train_loss, step)
        self._dev.add_scalar("loss", epoch.dev_loss, step)
        self._dev.add_scalar("gap/accuracy", epoch.train_accuracy - epoch.dev_accuracy, step)
        self._dev.add_scalar("gap/loss", epoch.dev_loss - epoch.train_loss, step)
        self._train.add_scalar("penalty", epoch.penalty, step)
        for name in self._layer_names:
            kernel = weights[f"{name}/kernel"]
            self._train.add_scalar(f"weight_norm/{name}", np.sqrt(np.square(kernel).sum()), step)
            if step == 1 or step % _HISTOGRAM_EVERY == 0:
                # An odd stride, so that the sample reaches every unit of a power-of-two layer.
                values = kernel.ravel()[:: kernel.size // _HISTOGRAM_VALUES | 1]
                self._train.add_histogram(f"weights/{name}", values, step, bins=64)

    def add_picture(self, tag: str, pixels: np.ndarray) -> None:
        self._train.add_image(tag, pixels, 0, dataformats="HWC")

    def add_outcome(self, settings: Mapping[str, object], scores: Mapping[str, float]) -> None:
        """Fill in this run's row of the HParams table."""
        tagged = {f"final/{name}": value for name, value in scores.items()}
        # `add_hparams` would start a third run, in a folder of its own.
        for summary in hparams(settings, tagged):
            self._dev.file_writer.add_summary(summary)
        for tag, value in tagged.items():
            self._dev.add_scalar(tag, value, 0)

    def close(self) -> None:
        self._train.close()
        self._dev.close()
