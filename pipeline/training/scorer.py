"""Scores any weights on any images, in inference mode, and changes nothing."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Any

import keras
import numpy as np
from keras import ops

from fitgap.data.feed import Batching
from fitgap.models.network import TunableNetwork
from fitgap.models.values import Tensor, Weights
from fitgap.training.batches import SMALLEST_BATCH, padded_batches
from fitgap.training.device.hardware import exact_float32
from fitgap.training.device.policy import Policy
from fitgap.training.device.resident import DeviceImages
from fitgap.training.device.transforms import compiled_with_weights
from fitgap.training.features import MIRRORED, Features


class Scorer:
    """Borrows a network's layers, but never its weights.

    Args:
        features: those that `images` holds, if it does not hold pixels.
        usual_count: how many images need next to no padding.
    """

    def __init__(
        self,
        network: TunableNetwork,
        images: DeviceImages,
        labels: np.ndarray,
        features: Features | None,
        policy: Policy,
        usual_count: int,
    ) -> None:
        self._network, self._images, self._features = network, images, features
        self._labels, self._xla = np.asarray(labels, np.int32), policy.xla
        pixels = images.pixels_per_image if features else network.architecture.working_pixels
        batching = Batching.even(usual_count, policy.scoring_width(pixels), policy.replicas)
        self._width = max(batching.width, SMALLEST_BATCH)
        self._program = cache(self._compile)

    @exact_float32()
    def logits(
        self, weights: Weights, test_flips: bool, positions: np.ndarray, exact: bool = False
    ) -> np.ndarray:
        """Return `[n, classes]`, in the training precision or, if `exact`, in float32."""
        program = self._program(exact and self._network.compute_dtype != "float32", test_flips)
        values = [ops.convert_to_tensor(weights[name]) for name in self._network.state]
        outputs = (program(values, *batch) for batch in self._batches(positions, test_flips))
        return np.concatenate([np.asarray(logits) for logits, _ in outputs])[: len(positions)]

    def watching(self, positions: np.ndarray, test_flips: bool) -> Callable[[Weights], np.ndarray]:
        """Return a function from weights on the device to `[n, 2]`: whether right, and the loss."""
        program, placed = self._program(False, test_flips), None
        if self._images.streamed is None:
            batches = [*self._batches(positions, test_flips)]
            placed = keras.tree.map_structure(ops.convert_to_tensor, batches)

        def measure(weights: Weights) -> np.ndarray:
            values = [weights[name] for name in self._network.state]
            batches = placed or self._batches(positions, test_flips)
            queued = [program(values, *batch)[1] for batch in batches]
            return np.concatenate([*map(np.asarray, queued)], dtype=float)[: len(positions)]

        return measure

    def _batches(self, positions: np.ndarray, test_flips: bool) -> Iterator[tuple[Any, ...]]:
        """Each is the labels, the inputs and any features of the mirror images."""
        offsets = [0, self._features.first_row(MIRRORED)] if self._features and test_flips else [0]
        for rows, _ in padded_batches(positions.tolist(), self._width):
            yield self._labels[rows], *(self._images.inputs_for(rows + each) for each in offsets)

    @cached_property
    def _in_float32(self) -> TunableNetwork:
        return self._network.in_float32()

    def _compile(self, exact: bool, test_flips: bool) -> Callable[..., tuple[Tensor, Tensor]]:
        network = self._in_float32 if exact else self._network

        def forward(labels: Tensor, *inputs: Tensor) -> tuple[Tensor, Tensor]:
            views = [*map(self._images, inputs)]
            if test_flips and not self._features:
                views.append(ops.flip(views[0], axis=2))
            logits = sum(network(view, training=False) for view in views) / len(views)
            is_right = ops.cast(ops.equal(ops.argmax(logits, axis=1), labels), "float32")
            losses = ops.sparse_categorical_crossentropy(labels, logits, from_logits=True)
            return logits, ops.stack([is_right, losses], axis=1)

        learnt = {id(variable): variable for variable in network.state.values()}
        others = [v for v in (*self._images.variables, *network.variables) if id(v) not in learnt]
        return compiled_with_weights(forward, [*network.state.values()], others, self._xla)
