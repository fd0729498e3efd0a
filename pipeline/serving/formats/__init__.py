"""The formats that a model is exported in. `onnx` and `litert` are each an `ExportFormat`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from fitgap.training.batches import Outputs

Runtime = Callable[[np.ndarray], Outputs]  # from uint8 images to `probabilities` and `familiar`


class ExportFormat(Protocol):
    """A format of one file, for a model that runs without TensorFlow."""

    def convert(self, model: Any) -> bytes:
        """Return the float32 file for an answering model."""

    def quantised(self, model: Any, samples: np.ndarray) -> Iterator[bytes]:
        """Yield files with int8 weights, from the quickest to the most faithful."""

    def load(self, file: Path) -> Runtime:
        """Open a file in the runtime that its users will have."""
