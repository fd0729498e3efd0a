"""Works through images on every core, with only a few results in memory at a time."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import loky
import numpy as np

from fitgap.data.source import Raw, Source
from fitgap.processes import process_pool

_DECODED_AT_ONCE = 32
_IMAGES_FOR_A_PROCESS = 1000  # fewer would not repay its start
_MOST_NUMPY_WORKERS = 4  # more would mostly wait for the interpreter
_A_DECODER_DIED = "A process that decodes images died, perhaps for lack of memory."


def decode_all[Result](
    source: Source, positions: Sequence[int], decoder: Callable[[Raw], Result]
) -> Iterator[Result]:
    """Yield what `decoder` makes of each of a source's images, in order."""
    workers = loky.cpu_count()
    size = max(1, min(_DECODED_AT_ONCE, len(positions) // (8 * workers)))
    chunks = map(source.read, blocks(positions, size))
    pool: AbstractContextManager[Executor] = ThreadPoolExecutor(workers)
    # Half of a small photo's time is in Python, for which threads would only queue.
    if (processes := min(workers, len(positions) // _IMAGES_FOR_A_PROCESS)) > 1:
        quieten = partial(warnings.filterwarnings, "ignore", module="PIL")
        pool = process_pool(processes, quieten, {"OPENBLAS_NUM_THREADS": "1"}, _A_DECODER_DIED)
    with pool as running:
        for decoded in _in_order(running, partial(_each, decoder), chunks, 2 * workers):
            yield from decoded


def in_chunks[Result](
    work: Callable[[np.ndarray], Result], positions: np.ndarray, size: int = 128
) -> Iterator[Result]:
    """Yield the result of some NumPy `work` for each chunk of `positions`, in order."""
    workers = min(loky.cpu_count(), _MOST_NUMPY_WORKERS)
    with ThreadPoolExecutor(workers) as pool:
        yield from _in_order(pool, work, blocks(positions, size), workers)


def blocks(items: Any, size: int) -> Iterator[Any]:
    """Cut a sequence or an array into consecutive slices of at most `size` items."""
    return (items[start : start + size] for start in range(0, len(items), size))


def _each[Result](decoder: Callable[[Raw], Result], raws: Sequence[Raw]) -> list[Result]:
    return [*map(decoder, raws)]


def _in_order[Result](
    pool: Executor, work: Callable[[Any], Result], chunks: Iterable[Any], ahead: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    for chunk in chunks:
        pending.append(pool.submit(work, chunk))
        if len(pending) > ahead:
            yield pending.popleft().result()
    for future in pending:
        yield future.result()
