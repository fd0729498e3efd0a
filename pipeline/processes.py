"""Pools of worker processes, which end with their parent and leave Ctrl-C to it."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager

import loky

from fitgap.errors import FitgapError

# loky would replace a worker that has grown by 300 MB, as compiling a second network can make it.
_ENVIRONMENT = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


@contextmanager
def process_pool(
    size: int, start: Callable[[], object], environment: Mapping[str, str], if_one_dies: str
) -> Iterator[Executor]:
    """Yield workers that each call `start` first. `if_one_dies` is the error for that."""
    pool = loky.ProcessPoolExecutor(
        size, initializer=_start, initargs=(os.getpid(), start), env={**environment, **_ENVIRONMENT}
    )
    try:
        yield pool
    except loky.BrokenProcessPool as error:
        raise FitgapError(if_one_dies) from error
    finally:
        pool.shutdown(kill_workers=True)


def _start(parent: int, start: Callable[[], object]) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    start()
