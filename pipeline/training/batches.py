"""Runs a compiled function over any number of items, in batches of one shape."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

# On a processor with only AVX2, TensorFlow 2.22 convolves a lone image 300 times slower than two.
SMALLEST_BATCH = 2


def in_padded_batches(
    predict: Callable[[np.ndarray], Any], items: Iterable[Any], width: int
) -> Iterator[np.ndarray]:
    """Yield the outputs for each batch. The last is padded, so nothing is compiled twice."""
    stream, width = iter(items), max(width, SMALLEST_BATCH)
    while batch := list(islice(stream, width)):
        yield np.asarray(predict(np.array(batch + batch[:1] * (width - len(batch)))))[: len(batch)]
