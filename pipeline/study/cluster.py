"""Workers on a Ray cluster. They get everything through Ray, so no disk need be shared."""

import logging
import os
import shlex
import socket
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray

from fitgap.errors import FitgapError
from fitgap.models import hub
from fitgap.models.own import network_path
from fitgap.settings import Recipe
from fitgap.study.workers import ONE_THREAD, Pool, Task, make_runner
from fitgap.training.fitting import Workload

CONNECT_SECONDS = 5
_RETRIES = 5  # of a task whose worker or machine died

_runners: dict[str, "_RemoteRunner"] = {}  # a worker's own, for the study that it last served


@contextmanager
def ray_pool(workload: Workload, size: int | None, address: str) -> Iterator[Pool]:
    """Yield a pool of workers on the cluster at `address`."""
    for recipe in workload.recipes:
        if recipe.fine_tune and Path(hub.full_name(recipe.backbone)).is_absolute():
            raise FitgapError("--ray cannot send a --backbone folder to be fine-tuned.")
    _check_answers(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with _connect(address):
        resources = ray.cluster_resources()
        kind = "GPU" if resources.get("GPU") else "CPU"
        backend = {"KERAS_BACKEND": os.environ.get("KERAS_BACKEND", "tensorflow")}
        remote = ray.remote(
            num_gpus=int(kind == "GPU"),
            max_calls=0,  # or Ray would end a GPU's worker, and its compiled step, after each task
            max_retries=_RETRIES,
            runtime_env={"env_vars": ONE_THREAD | backend},
        )(_run_in_worker)
        # The pixels themselves, not the name of a mapped file. Features need none.
        images = workload.images[: 0 if all(map(workload.features_for, workload.recipes)) else None]
        networks = {r.network: network_path(r.network) for r in workload.recipes if r.network}
        contents = {name: file.read_bytes() for name, file in networks.items()}
        study, sent = uuid.uuid4().hex, ray.put((replace(workload, images=images), contents))
        try:
            yield Pool(
                size or max(1, int(resources.get(kind, 1))),
                lambda task: remote.remote(study, [sent], task).future(),
            )
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or str(error).strip().splitlines()[-1]
            raise FitgapError(
                f"A run failed on the cluster: {cause}. Each machine needs this version of "
                "fitgap. Run the command again to carry on."
            ) from error


def _connect(address: str) -> Any:
    try:
        return ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (RuntimeError, ConnectionError, ValueError) as error:
        head = "HOST:PORT" if address == "auto" else shlex.quote(address)
        raise FitgapError(
            f"Ray could not attach to the cluster at {address}: {str(error).splitlines()[0]} "
            "Run fitgap on one of the cluster's machines, or first join this one to it: "
            f"ray start --address={head} --num-cpus=0 --num-gpus=0"
        ) from error


def _check_answers(address: str) -> None:
    """Ray itself would try a dead address for minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "//" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("give HOST:PORT, or auto")
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise FitgapError(f"No Ray cluster answers at {address}: {error}.") from error


def _run_in_worker(study: str, sent: list[Any], task: Task) -> Any:
    """`sent` is in a list so that Ray does not unpack the workload for every task."""
    if study not in _runners:
        _runners.clear()
        _runners[study] = _RemoteRunner(*ray.get(sent[0]))
    return _runners[study](task)


class _RemoteRunner:
    """A runner on another machine, with its own copies of the users' networks."""

    def __init__(self, workload: Workload, networks: dict[str, bytes]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        self._copies = {name: f"{self._scratch.name}/{n}.keras" for n, name in enumerate(networks)}
        for name, content in networks.items():
            Path(self._copies[name]).write_bytes(content)
        self._runner = make_runner(replace(workload, recipes=[*map(self._here, workload.recipes)]))

    def __call__(self, task: Any) -> Any:
        return self._runner(replace(task, recipe=self._here(task.recipe)))

    def _here(self, recipe: Recipe) -> Recipe:
        return replace(recipe, network=recipe.network and self._copies[recipe.network])
