"""Workers on this machine: one for each GPU, or one single-threaded one for each core."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Protocol

import loky
import numpy as np

from fitgap.errors import FitgapError
from fitgap.framework import collect_garbage_seldom, quiet_imports
from fitgap.settings import Recipe
from fitgap.study.budget import CURVE_IMAGES
from fitgap.training.fitting import Fitter, Workload

MOST_WORKERS = 8  # on a CPU. Each holds its own copy of the framework, about a gigabyte
# One thread a run does more than all the threads on one run.
ONE_THREAD = dict.fromkeys(
    ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    "1",
)

# loky would replace a worker that has grown by 300 MB, as compiling a second network can make it.
_ENVIRONMENT = ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


class Task(Protocol):
    """A dataclass that says what a worker is to fit."""

    @property
    def recipe(self) -> Recipe: ...

    def run(self, fitter: Fitter, labels: np.ndarray) -> Any:
        """Return what is sent back from the worker."""


Runner = Callable[[Task], Any]

_runner: Runner  # a worker's own


class Pool(NamedTuple):
    size: int
    submit: Callable[[Task], Future[Any]]


@contextmanager
def local_pool(workload: Workload, size: int | None) -> Iterator[Pool]:
    """Yield a pool of this machine's workers. A lone worker is this process itself."""
    with quiet_imports():
        from fitgap.training.device.hardware import detect_hardware
    gpus = _visible_gpus(detect_hardware().cuda_numbers)
    size = size or len(gpus) or min(MOST_WORKERS, loky.cpu_count())
    if size == 1:
        runner = make_runner(workload)
        yield Pool(1, lambda task: _finished(runner(task)))
        return
    devices = loky.backend.get_context().SimpleQueue()
    for device in gpus or ["-1"]:  # a worker must not find a card that its parent was kept from
        devices.put(device)
    arguments = (os.getpid(), workload, devices, math.ceil(size / max(1, len(gpus))))
    processes = loky.ProcessPoolExecutor(
        size, initializer=_start_worker, initargs=arguments, env=_ENVIRONMENT
    )
    try:
        yield Pool(size, lambda task: processes.submit(_run_in_worker, task))
    except loky.BrokenProcessPool as error:
        raise FitgapError(
            "A worker died, perhaps for lack of memory. "
            "Run the command again with fewer --workers to carry on."
        ) from error
    finally:
        processes.shutdown(kill_workers=True)


def _visible_gpus(cuda_numbers: tuple[int, ...]) -> list[str]:
    """As CUDA_VISIBLE_DEVICES would name them."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [chosen.split(",")[number] if chosen else str(number) for number in cuda_numbers]


def make_runner(workload: Workload, sharers: int = 1) -> Runner:
    """Return a function that carries out tasks. `sharers` is how many have the same GPU."""
    with quiet_imports():
        from fitgap.training.device.policy import policy_for
        from fitgap.training.trainer import Trainer
    trainer = Trainer(workload, partial(policy_for, sharers=sharers), CURVE_IMAGES)
    return lambda task: task.run(trainer, workload.labels)


def _finished(result: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(result)
    return future


def _start_worker(parent: int, workload: Workload, devices: Any, sharers: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    global _runner
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports Ctrl-C, once
    threading.Thread(target=exit_with_parent, daemon=True).start()
    devices.put(device := devices.get())  # round robin
    os.environ["CUDA_VISIBLE_DEVICES"] = device
    collect_garbage_seldom()
    _runner = make_runner(workload, sharers)


def _run_in_worker(task: Task) -> Any:
    return _runner(task)
