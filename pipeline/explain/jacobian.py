"""Products with the Jacobian of a network's logits in its kernels, without ever forming it."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from fitgap.models.network import TunableNetwork
from fitgap.models.values import Tensor
from fitgap.training.device.transforms import compiled, gradient

_PIXELS_PER_BATCH = 2**17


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
        self._pieces = min(len(images), 1 + images[..., 0].size // _PIXELS_PER_BATCH)
        self._batches = np.array_split(images, self._pieces)
        self.logits = np.vstack([logits(self._kernels, batch) for batch in self._batches])

    def times(self, direction: Sequence[np.ndarray]) -> np.ndarray:
        """Return how the logits `[n, classes]` move as the kernels move in `direction`."""
        moves = [ops.convert_to_tensor(part, "float32") for part in direction]
        return np.vstack([self._forward(self._kernels, batch, moves) for batch in self._batches])

    def transposed_times(self, pull: np.ndarray) -> list[np.ndarray]:
        """Return the gradient in the kernels of `sum(logits * pull)`."""
        totals = [np.zeros(kernel.shape, np.float32) for kernel in self._kernels]
        pulls = np.array_split(pull.astype(np.float32), self._pieces)
        for batch, own in zip(self._batches, pulls, strict=True):
            for total, part in zip(totals, self._backward(self._kernels, batch, own), strict=True):
                total += np.asarray(part)
        return totals
