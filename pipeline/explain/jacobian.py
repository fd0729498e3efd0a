"""Products with the Jacobian of a network's logits in its kernels."""

import math
from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import ops

from fitgap.models.network import TunableNetwork
from fitgap.models.values import Tensor
from fitgap.training.batches import SMALLEST_BATCH
from fitgap.training.device.transforms import compiled, gradient

_PIXELS_PER_BATCH = 2**17
_MOST_ROWS, _MOST_VALUES = 2048, 300_000_000  # of a Jacobian that is formed: 1.2 GB, for a second


class Jacobian:
    """The Jacobian of a float32 `network` at its present weights, on `images` or features."""

    def __init__(self, network: TunableNetwork, images: np.ndarray) -> None:
        def logits(kernels: list[Tensor], batch: Tensor) -> Tensor:
            with keras.StatelessScope(list(zip(network.kernels, kernels, strict=True))):
                return network(batch)

        def forward(kernels: list[Tensor], batch: Tensor, direction: list[Tensor]) -> Tensor:
            return ops.jvp(lambda *moved: logits(list(moved), batch), kernels, direction)[1]

        def backward(kernels: list[Tensor], batch: Tensor, pull: Tensor) -> list[Tensor]:
            return gradient(lambda moved: ops.sum(logits(moved, batch) * pull), kernels)

        self._kernels = [ops.convert_to_tensor(kernel.numpy()) for kernel in network.kernels]
        self._forward, self._backward = compiled(forward), compiled(backward)
        self._images, self._logit_count = images, network.architecture.logit_count
        self._pieces = min(len(images), 1 + images[..., 0].size // _PIXELS_PER_BATCH)
        self._batches = np.array_split(images, self._pieces)
        self.logits = np.vstack([logits(self._kernels, batch) for batch in self._batches])

    def gram(self, scales: Sequence[float]) -> Callable[[np.ndarray], np.ndarray]:
        """Return the product of J S J' with `[n, classes]`. S has a scale for each kernel."""
        rows = len(self._images) * self._logit_count
        weights = sum(math.prod(kernel.shape) for kernel in self._kernels)
        if rows > _MOST_ROWS or rows * weights > _MOST_VALUES:
            return lambda pull: self._times(
                [s * part for s, part in zip(scales, self._transposed_times(pull), strict=True)]
            )
        formed = self._formed(np.sqrt(scales, dtype=np.float32), weights)
        matrix, fixed = (formed @ formed.T).astype(float), self.logits.shape[1] - self._logit_count

        def product(pull: np.ndarray) -> np.ndarray:
            moved = (matrix @ pull[:, fixed:].ravel()).reshape(len(pull), -1)
            return np.pad(moved, [(0, 0), (fixed, 0)])

        return product

    def _formed(self, scales: np.ndarray, weights: int) -> np.ndarray:
        """A row for each image and logit, which is far less work than the products would be."""
        classes = self.logits.shape[1]
        rows = np.empty((len(self._images), self._logit_count, weights), np.float32)
        ends = np.cumsum([math.prod(kernel.shape) for kernel in self._kernels])
        for image, logit in np.ndindex(rows.shape[:2]):
            pull = np.zeros((SMALLEST_BATCH, classes), np.float32)
            pull[0, classes - self._logit_count + logit] = 1  # of two classes, the first's is fixed
            parts = self._backward(self._kernels, self._images[[image] * SMALLEST_BATCH], pull)
            for out, part, scale in zip(
                np.split(rows[image, logit], ends[:-1]), parts, scales, strict=True
            ):
                np.multiply(np.ravel(part), scale, out)
        return rows.reshape(-1, weights)

    def _times(self, direction: Sequence[np.ndarray]) -> np.ndarray:
        """Return how the logits `[n, classes]` move as the kernels move in `direction`."""
        moves = [ops.convert_to_tensor(part, "float32") for part in direction]
        return np.vstack([self._forward(self._kernels, batch, moves) for batch in self._batches])

    def _transposed_times(self, pull: np.ndarray) -> list[np.ndarray]:
        """Return the gradient in the kernels of `sum(logits * pull)`."""
        totals = [np.zeros(kernel.shape, np.float32) for kernel in self._kernels]
        pulls = np.array_split(pull.astype(np.float32), self._pieces)
        for batch, own in zip(self._batches, pulls, strict=True):
            for total, part in zip(totals, self._backward(self._kernels, batch, own), strict=True):
                total += np.asarray(part)
        return totals
