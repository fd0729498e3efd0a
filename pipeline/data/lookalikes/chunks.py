"""Runs NumPy work on every core, a chunk at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")

# Each holds a batch of windows, and more of them would mostly wait for the interpreter.
_MOST_WORKERS = 4


def blocks(array: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (array[start : start + size] for start in range(0, len(array), size))


def in_chunks(
    work: Callable[[np.ndarray], Result], positions: np.ndarray, size: int = 128
) -> Iterator[Result]:
    """Yield `work` of each chunk of `positions` in order, with only a few results in memory."""
    workers = min(os.cpu_count() or 1, _MOST_WORKERS)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for chunk in blocks(positions, size):
            pending.append(pool.submit(work, chunk))
            if len(pending) > workers:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
