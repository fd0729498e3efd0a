"""Keeps a pool of workers busy with a study's tasks, wherever those workers are."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from typing import Any

from fitgap.framework import quiet_imports
from fitgap.study.workers import Pool, Task, local_pool
from fitgap.training.fitting import Workload


def open_pool(
    workload: Workload, workers: int | None, ray: str | None
) -> AbstractContextManager[Pool]:
    """Open a pool on the Ray cluster at the address `ray`, or else on this machine."""
    if ray is None:
        return local_pool(workload, workers)
    with quiet_imports():
        from fitgap.study.cluster import ray_pool
    return ray_pool(workload, workers, ray)


def run_tasks[SomeTask: Task](
    take: Callable[[], SomeTask | None], pool: Pool
) -> Iterator[tuple[SomeTask, Any]]:
    """Yield each task as it finishes, with its result.

    Args:
        take: called whenever a worker is free. None means no task until another has finished.
    """
    running: dict[Future[Any], SomeTask] = {}
    while True:
        while len(running) < pool.size and (task := take()):
            running[pool.submit(task)] = task
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()
