"""Spreads a study's tasks over the cores. One thread a run does more than all threads on one."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import loky

from fitgap.errors import FitgapError
from fitgap.framework import quiet_import
from fitgap.study.design import Task
from fitgap.study.outcomes import Outcome
from fitgap.study.workload import Workload

MOST_WORKERS = 8  # each holds its own copy of the framework, about a gigabyte
_ONE_THREAD = dict.fromkeys(
    ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    "1",
)

Finished = tuple[Task, list[Outcome] | None]

_runner: Any = None  # a worker's own


def default_workers(on_gpu: bool) -> int:
    return 1 if on_gpu else min(MOST_WORKERS, loky.cpu_count())


def run_tasks(
    take: Callable[[], Task | None], workload: Workload, workers: int
) -> Generator[Finished, None, None]:
    """Yield each task as it finishes, with its outcomes, or None if its loss diverged.

    Args:
        take: called whenever a worker is free. None means no task until another has finished.
    """
    if workers == 1:
        runner = _make_runner(workload)
        yield from ((task, runner.run(task)) for task in iter(take, None))
        return
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=(os.getpid(), workload), env=_ONE_THREAD
    )
    running: dict[Future[list[Outcome] | None], Task] = {}
    try:
        while True:
            while len(running) < workers and (task := take()):
                running[pool.submit(_run_in_worker, task)] = task
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    except loky.BrokenProcessPool as error:
        raise FitgapError(
            "A worker died, perhaps for lack of memory. "
            "Run the command again with fewer --workers to carry on."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _make_runner(workload: Workload) -> Any:
    return quiet_import("fitgap.study.runner").Runner(workload)


def _start_worker(parent: int, workload: Workload) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    global _runner
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports Ctrl-C, once
    threading.Thread(target=exit_with_parent, daemon=True).start()
    _runner = _make_runner(workload)


def _run_in_worker(task: Task) -> list[Outcome] | None:
    return _runner.run(task)
