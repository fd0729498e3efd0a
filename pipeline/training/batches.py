"""Runs a compiled function over any number of items, in batches of one shape."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np


def in_padded_batches(
    predict: Callable[[np.ndarray], Any], items: Iterable[Any], width: int
) -> Iterator[np.ndarray]:
    """Yield the outputs for each batch. The last is padded, so nothing is compiled twice."""
    stream = iter(items)
    while batch := list(islice(stream, width)):
        yield np.asarray(predict(np.array(batch + batch[:1] * (width - len(batch)))))[: len(batch)]
