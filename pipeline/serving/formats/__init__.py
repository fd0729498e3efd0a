"""The formats that a model is exported in. `onnx` and `litert` are each an `ExportFormat`."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from fitgap.training.batches import Outputs

Runtime = Callable[[np.ndarray], Outputs]  # from uint8 images to `probabilities` and `familiar`

_SHARE_IN_FLOAT = 0.08  # of the weights


class ExportFormat(Protocol):
    """A format of one file, for a model that runs without TensorFlow."""

    def convert(self, model: Any) -> bytes:
        """Return the float32 file for an answering model."""

    def quantised(self, model: Any, samples: np.ndarray) -> Iterator[bytes]:
        """Yield files with int8 weights, from the quickest to the most faithful."""

    def load(self, file: Path) -> Runtime:
        """Open a file in the runtime that its users will have."""


def stay_in_float(sizes: Sequence[int]) -> list[bool]:
    """Pick the smallest kernels. They take little room, and cause most of the error in int8."""
    order = np.argsort(sizes, kind="stable")
    is_small = np.cumsum(np.array(sizes)[order]) <= _SHARE_IN_FLOAT * sum(sizes)
    return list(is_small[np.argsort(order)])
