"""Spreads a study's tasks over the cores. One thread a run does more than all threads on one."""

import os
import signal
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import as_completed
from typing import Any

import loky

from fitgap.data.collection import Collection
from fitgap.errors import FitgapError
from fitgap.framework import quiet_import
from fitgap.study.design import Design, Task
from fitgap.study.outcomes import Outcome

MOST_WORKERS = 8  # each holds its own copy of the framework, about a gigabyte
_ONE_THREAD = dict.fromkeys(
    ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    "1",
)

_runner: Any = None  # a worker's own


def default_workers(on_gpu: bool) -> int:
    return 1 if on_gpu else min(MOST_WORKERS, loky.cpu_count())


def run_tasks(
    tasks: Sequence[Task], collection: Collection, design: Design, workers: int
) -> Generator[tuple[Task, list[Outcome]], None, None]:
    """Yield each task with its outcomes, as it finishes."""
    inputs = (collection.images, collection.labels, len(collection.classes), design)
    if workers == 1 or not tasks:
        runner = _make_runner(inputs)
        yield from ((task, runner.run(task)) for task in tasks)
        return
    pool = loky.ProcessPoolExecutor(
        min(workers, len(tasks)),
        initializer=_start_worker,
        initargs=(os.getpid(), inputs),
        env=_ONE_THREAD,
    )
    try:
        futures = {pool.submit(_run_in_worker, task): task for task in tasks}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    except loky.BrokenProcessPool as error:
        raise FitgapError(
            "A worker died, perhaps for lack of memory. "
            "Run the command again with fewer --workers to carry on."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _make_runner(inputs: tuple[Any, ...]) -> Any:
    return quiet_import("fitgap.study.runner").Runner(*inputs)


def _start_worker(parent: int, inputs: tuple[Any, ...]) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    global _runner
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports Ctrl-C, once
    threading.Thread(target=exit_with_parent, daemon=True).start()
    _runner = _make_runner(inputs)


def _run_in_worker(task: Task) -> list[Outcome]:
    return _runner.run(task)
