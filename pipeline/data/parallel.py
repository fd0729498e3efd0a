"""Works through images on every core, with only a few results in memory at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from fitgap.data.source import Raw, Source

_DECODED_AT_ONCE = 16
_MOST_NUMPY_WORKERS = 4  # more would mostly wait for the interpreter


def decode_all[Result](
    source: Source, positions: Sequence[int], decoder: Callable[[Raw], Result]
) -> Iterator[Result]:
    """Yield what `decoder` makes of each of a source's images, in order."""
    workers = os.cpu_count() or 1
    size = max(1, min(_DECODED_AT_ONCE, len(positions) // (8 * workers)))
    chunks = map(source.read, blocks(positions, size))
    for decoded in _in_order(lambda raws: [*map(decoder, raws)], chunks, workers, 2 * workers):
        yield from decoded


def in_chunks[Result](
    work: Callable[[np.ndarray], Result], positions: np.ndarray, size: int = 128
) -> Iterator[Result]:
    """Yield the result of some NumPy `work` for each chunk of `positions`, in order."""
    workers = min(os.cpu_count() or 1, _MOST_NUMPY_WORKERS)
    return _in_order(work, blocks(positions, size), workers, workers)


def blocks(items: Any, size: int) -> Iterator[Any]:
    """Cut a sequence or an array into consecutive slices of at most `size` items."""
    return (items[start : start + size] for start in range(0, len(items), size))


def _in_order[Result](
    work: Callable[[Any], Result], chunks: Iterable[Any], workers: int, ahead: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for chunk in chunks:
            pending.append(pool.submit(work, chunk))
            if len(pending) > ahead:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
