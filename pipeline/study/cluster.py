"""Workers on a Ray cluster. They get everything through Ray, so no disk need be shared."""

import logging
import os
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray

from fitgap.errors import FitgapError
from fitgap.study.design import Task
from fitgap.study.outcomes import Outcome
from fitgap.study.workers import ONE_THREAD, Pool, make_runner
from fitgap.study.workload import Workload

CONNECT_SECONDS = 5
_RETRIES = 5  # of a task whose worker or machine died

_runners: dict[str, Any] = {}  # a worker's own, for the study that it last served


@contextmanager
def ray_pool(workload: Workload, size: int | None, address: str) -> Iterator[Pool]:
    for recipe in workload.recipes:
        if recipe.network or (recipe.fine_tune and Path(recipe.backbone_name).is_absolute()):
            raise FitgapError("--ray cannot send a --network or a fine-tuned --backbone folder.")
    _check_answers(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with ray.init(address, logging_level=logging.ERROR, log_to_driver=False):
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
        images = workload.images[: 0 if all(r.is_frozen for r in workload.recipes) else None]
        study, sent = uuid.uuid4().hex, ray.put(replace(workload, images=images))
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


def _run_in_worker(study: str, sent: list[Any], task: Task) -> list[Outcome] | None:
    """`sent` is in a list so that Ray does not unpack the workload for every task."""
    if study not in _runners:
        _runners.clear()
        _runners[study] = make_runner(ray.get(sent[0]))
    return _runners[study].run(task)
