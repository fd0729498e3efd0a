"""Runs a compiled function over any number of items, in batches of one shape."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

# On a processor with only AVX2, TensorFlow 2.22 convolves a lone image 300 times slower than two.
SMALLEST_BATCH = 2

Outputs = dict[str, np.ndarray]


def padded_batches(items: Iterable[Any], width: int) -> Iterator[tuple[np.ndarray, int]]:
    """Yield batches of one width, so that nothing is compiled twice, each with its real count."""
    stream = iter(items)
    while batch := list(islice(stream, width)):
        yield np.array(batch + batch[:1] * (width - len(batch))), len(batch)


def in_padded_batches(
    predict: Callable[[np.ndarray], Any], items: Iterable[Any], width: int
) -> Iterator[Any]:
    """Yield the array, or the dict of arrays, for each batch, less the rows of its padding.

    Each batch is begun before the last is read, so a GPU works while the host makes the next.
    """
    batches = padded_batches(items, max(width, SMALLEST_BATCH))
    begun = ((predict(batch), count) for batch, count in batches)
    for (outputs, count), _ in pairwise(chain(begun, [(None, 0)])):
        if isinstance(outputs, dict):
            yield {name: np.asarray(each)[:count] for name, each in outputs.items()}
        else:
            yield np.asarray(outputs)[:count]


def joined_outputs(batches: Iterable[Outputs]) -> Outputs:
    """Join the outputs of some batches, name by name."""
    parts = list(batches)
    return (
        {name: np.concatenate([each[name] for each in parts]) for name in parts[0]} if parts else {}
    )
