"""Decodes a source's images on every core."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from fitgap.data.source import Raw, Source

Result = TypeVar("Result")

_CHUNK = 16


def decode_all(
    source: Source, positions: Sequence[int], decoder: Callable[[Raw], Result]
) -> Iterator[Result]:
    """The results in order, with only a few chunks in memory at a time."""

    def decode_chunk(raws: Sequence[Raw]) -> list[Result]:
        return [decoder(raw) for raw in raws]

    workers = os.cpu_count() or 1
    chunk = max(1, min(_CHUNK, len(positions) // (8 * workers)))
    pending: deque[Future[list[Result]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for start in range(0, len(positions), chunk):
            pending.append(pool.submit(decode_chunk, source.read(positions[start : start + chunk])))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()
