"""Does a run's writing on another thread, so that the next epoch need not wait for it."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Self

_BACKLOG = 4  # each job may hold a copy of the weights


class Background:
    """Does jobs in the order given. A job's error is raised by a later call, or on leaving."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._jobs: deque[Future[None]] = deque()

    def do(self, job: Callable[..., None], *arguments: Any) -> None:
        self._jobs.append(self._thread.submit(copy_context().run, job, *arguments))
        if len(self._jobs) > _BACKLOG:
            self._jobs.popleft().result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._thread.shutdown()
        if kind is None:
            for job in self._jobs:
                job.result()
