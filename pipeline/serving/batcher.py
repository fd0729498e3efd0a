"""Gathers the images of many requests into batches, for the one thread that runs the model."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue

import numpy as np

from fitgap.training.batches import Outputs


class Batcher:
    """Never waits for a batch to fill: it takes whatever came while the last one ran."""

    def __init__(self, predict: Callable[[list[np.ndarray]], Outputs], widest: int) -> None:
        self._predict, self._widest = predict, widest
        self._waiting: SimpleQueue[tuple[np.ndarray, Future[Outputs]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def submit(self, image: np.ndarray) -> Future[Outputs]:
        """Return the future outputs for one image."""
        self._waiting.put((image, future := Future[Outputs]()))
        return future

    def close(self) -> None:
        """Answer for the images that are waiting, and stop."""
        self._waiting.put(None)
        self._thread.join()

    def _work(self) -> None:
        while True:
            taken = [self._waiting.get()]
            while len(taken) < self._widest and not self._waiting.empty():
                taken.append(self._waiting.get())
            if wanted := [job for job in taken if job and job[1].set_running_or_notify_cancel()]:
                self._answer(wanted)
            if not all(taken):
                return

    def _answer(self, jobs: list[tuple[np.ndarray, Future[Outputs]]]) -> None:
        try:
            outputs = self._predict([image for image, _ in jobs])
        except Exception as error:  # each request must hear of it, and later ones still be served
            for _, future in jobs:
                future.set_exception(error)
            return
        for row, (_, future) in enumerate(jobs):
            future.set_result({name: values[row] for name, values in outputs.items()})
