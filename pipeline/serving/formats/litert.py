"""LiteRT, for phones and small computers. Its one signature takes one image a call."""

from collections.abc import Iterator

import keras
import numpy as np

from fitgap.training.device.litert import convert, in_int8, load

__all__ = ["convert", "load", "quantised"]


def quantised(model: keras.Model, samples: np.ndarray) -> Iterator[bytes]:
    """Yield the one file with int8 weights, which needs no samples."""
    yield in_int8(convert(model))
