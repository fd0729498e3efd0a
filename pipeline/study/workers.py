"""Workers on this machine: a few for each GPU, or one single-threaded one for each core."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Protocol

import loky
import numpy as np
import psutil

from fitgap.framework import collect_garbage_seldom, quiet_imports
from fitgap.processes import process_pool
from fitgap.settings import Recipe
from fitgap.study.budget import CURVE_IMAGES
from fitgap.training.fitting import Fitter, Workload

MOST_WORKERS = 8  # on a CPU. Each holds its own copy of the framework, about a gigabyte
# One thread a run does more than all the threads on one run.
ONE_THREAD = dict.fromkeys(
    ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    "1",
)
_MOST_ON_A_CARD = 4
_CARD_BYTES, _HOST_BYTES = 3 * 2**30, 3 * 2**30  # that a worker on a GPU takes, before its batches
_BYTES_PER_PIXEL = 4096  # of a batch, for its activations and their gradients
_A_WORKER_DIED = (
    "A worker died, perhaps for lack of memory. "
    "Run the command again with fewer --workers to carry on."
)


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
    hardware = detect_hardware()
    gpus = _visible_gpus(hardware.cuda_numbers)
    size = size or usual_workers(workload, len(gpus), hardware.memory)
    if size == 1:
        runner = make_runner(workload)
        yield Pool(1, lambda task: _finished(runner(task)))
        return
    devices = loky.backend.get_context().SimpleQueue()
    for device in gpus or ["-1"]:  # a worker must not find a card that its parent was kept from
        devices.put(device)
    start = partial(_start_worker, workload, devices, math.ceil(size / max(1, len(gpus))))
    with process_pool(size, start, ONE_THREAD, _A_WORKER_DIED) as processes:
        yield Pool(size, lambda task: processes.submit(_run_in_worker, task))


def usual_workers(workload: Workload, cards: int, card_bytes: int) -> int:
    """Return how many trainings to run at once. Several on a card fill each other's pauses."""
    cores = loky.cpu_count()
    if not cards:
        return min(MOST_WORKERS, cores)
    if any(recipe.network or recipe.fine_tune for recipe in workload.recipes):
        return cards  # there is no telling how much memory these need
    pixels = math.prod(workload.problem.image_shape)
    batch = max(
        r.batch_size * (1 if workload.features_for(r) else pixels) for r in workload.recipes
    )
    on_a_card = card_bytes // (_CARD_BYTES + batch * _BYTES_PER_PIXEL)
    on_the_host = min(cores // 2, psutil.virtual_memory().available // _HOST_BYTES)
    return cards * max(1, min(_MOST_ON_A_CARD, on_a_card, on_the_host // cards))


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


def _start_worker(workload: Workload, devices: Any, sharers: int) -> None:
    global _runner
    devices.put(device := devices.get())  # round robin
    os.environ["CUDA_VISIBLE_DEVICES"] = device
    collect_garbage_seldom()
    _runner = make_runner(workload, sharers)


def _run_in_worker(task: Task) -> Any:
    return _runner(task)
