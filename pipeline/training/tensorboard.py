"""A run's TensorBoard logs. Train and dev use the same tags, so their curves are overlaid."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from fitgap.files import recorded
from fitgap.models.values import Weights
from fitgap.training.result import Epoch

_FLUSH_SECONDS = 0.25  # a flush waits for the disk, which can take longer than a small epoch
_HISTOGRAM_EVERY = 5
_HISTOGRAM_VALUES = 20_000


class TensorBoardLog:
    """Writes `folder/train` and `folder/dev`. Close it when the run is over."""

    def __init__(self, folder: Path, layer_names: Sequence[str] = ()) -> None:
        self._folder, self._layer_names = folder.resolve(), layer_names
        self._writers: dict[str, EventsWriter] = {}
        self._flushed = 0.0

    def mark(self) -> dict[str, int]:
        """Return how much has been written, for `rewind`."""
        self._flush()
        return {self._name(file): file.stat().st_size for file in self._files()}

    def rewind(self, mark: Mapping[str, int]) -> None:
        """Drop what an earlier attempt wrote after `mark`, so that no curve doubles back."""
        for file in self._files():
            if size := mark.get(self._name(file)):
                os.truncate(file, size)
            else:
                file.unlink()

    def add_epoch(self, epoch: Epoch, weights: Weights, norms: Sequence[float] = ()) -> None:
        """Log an epoch's scores, and the norm and sometimes a histogram of each kernel."""
        step = epoch.number
        train = {
            "accuracy": epoch.train_accuracy,
            "loss": epoch.train_loss,
            "penalty": epoch.penalty,
        }
        dev = {
            "accuracy": epoch.dev_accuracy,
            "loss": epoch.dev_loss,
            "gap/accuracy": epoch.train_accuracy - epoch.dev_accuracy,
            "gap/loss": epoch.dev_loss - epoch.train_loss,
        }
        histograms = []
        for name, norm in zip(self._layer_names, norms, strict=True):
            train[f"weight_norm/{name}"] = norm
            if step == 1 or step % _HISTOGRAM_EVERY == 0:
                kernel = np.asarray(weights[f"{name}/kernel"]).ravel()
                # An odd stride, so that the sample reaches every unit of a power-of-two layer.
                values = kernel[:: kernel.size // _HISTOGRAM_VALUES | 1]
                histograms.append(summary.histogram(f"weights/{name}", values, bins=64))
        self._write("train", step, _scalars(train), *histograms)
        self._write("dev", step, _scalars(dev))
        if time.monotonic() > self._flushed + _FLUSH_SECONDS:
            self._flush()

    def add_picture(self, tag: str, pixels: np.ndarray) -> None:
        """Log a uint8 RGB picture."""
        self._write("train", 0, summary.image(tag, pixels, dataformats="HWC"))

    def add_outcome(self, settings: Mapping[str, object], scores: Mapping[str, float]) -> None:
        """Fill in this run's row of the HParams table."""
        tagged = {f"final/{name}": value for name, value in scores.items()}
        self._write("dev", 0, *summary.hparams(settings, tagged), _scalars(tagged))

    def close(self) -> None:
        """Close the event files."""
        for writer in self._writers.values():
            writer.close()

    def _write(self, split: str, step: int, *summaries: Any) -> None:
        if split not in self._writers:
            (self._folder / split).mkdir(parents=True, exist_ok=True)
            suffix = f".{len(self._files()):04}"  # so that no earlier attempt's file is replaced
            self._writers[split] = EventsWriter(str(self._folder / split / "events"), suffix)
            for file in self._files():
                recorded(file)
        for each in summaries:
            self._writers[split].write_event(Event(wall_time=time.time(), step=step, summary=each))

    def _flush(self) -> None:
        for writer in self._writers.values():
            writer.flush()
        self._flushed = time.monotonic()

    def _files(self) -> list[Path]:
        return [f for split in ("train", "dev") for f in self._folder.glob(f"{split}/events.out.*")]

    def _name(self, file: Path) -> str:
        return file.relative_to(self._folder).as_posix()


def _scalars(values: Mapping[str, float]) -> Any:
    return Summary(value=[Summary.Value(tag=tag, simple_value=x) for tag, x in values.items()])
