"""Computes logits for any weights and images, in inference mode, and changes nothing."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
from keras import ops

from fitgap.data.feed import Batching
from fitgap.models.network import TunableNetwork
from fitgap.models.values import Tensor, Weights
from fitgap.training.batches import in_padded_batches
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
        features: Features | None,
        policy: Policy,
        usual_count: int,
    ) -> None:
        self._network, self._images, self._features = network, images, features
        pixels = images.pixels_per_image if features else network.architecture.working_pixels
        most = policy.scoring_width(pixels)
        self._width, self._xla = Batching.even(usual_count, most, policy.replicas).width, policy.xla
        self._program = cache(self._compile)

    @exact_float32()
    def logits(
        self, weights: Weights, test_flips: bool, positions: np.ndarray, exact: bool = False
    ) -> np.ndarray:
        """Return `[n, classes]`, in the training precision or, if `exact`, in float32."""
        exact = exact and self._network.compute_dtype != "float32"
        values = [ops.convert_to_tensor(weights[name]) for name in self._network.state]

        def outputs(rows: np.ndarray, mirrored: bool) -> np.ndarray:
            def predict(batch: np.ndarray) -> Tensor:
                return self._program(exact, mirrored)(values, self._images.inputs_for(batch))

            return np.concatenate([*in_padded_batches(predict, rows.tolist(), self._width)])

        plain = outputs(positions, mirrored=False)
        if not test_flips:
            return plain
        if self._features:
            return (plain + outputs(self._features.first_row(MIRRORED) + positions, False)) / 2
        return (plain + outputs(positions, mirrored=True)) / 2

    @cached_property
    def _in_float32(self) -> TunableNetwork:
        return self._network.in_float32()

    def _compile(self, exact: bool, mirrored: bool) -> Callable[[list[Tensor], Tensor], Tensor]:
        network = self._in_float32 if exact else self._network

        def forward(inputs: Tensor) -> Tensor:
            images = self._images(inputs)
            return network(ops.flip(images, axis=2) if mirrored else images, training=False)

        learnt = {id(variable): variable for variable in network.state.values()}
        others = [v for v in (*self._images.variables, *network.variables) if id(v) not in learnt]
        return compiled_with_weights(forward, [*network.state.values()], others, self._xla)
