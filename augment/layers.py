"""The Keras layer that wraps the warp."""

from typing import Any

import keras
from keras import ops

from fitgap.augment.warp import Tensor, apply_warp, draw_warp


@keras.saving.register_keras_serializable(package="fitgap")
class RandomWarp(keras.layers.Layer):
    """Flips, zooms and shifts each image by its own random amount, during training only.

    Takes `[n, h, w, c]` images of any type and range, and returns floats in the same range.
    The amounts are variables, so `configure` changes them without a new compilation.

    Args:
        flip: mirror half of the images left to right.
        vertical_flip: turn half of the images upside down.
        zoom: largest zoom in or out, as a share of the side, in [0, 1).
        shift: largest shift along each axis, as a share of the side, in [0, 1).
        seed: makes the draws repeatable.
    """

    def __init__(
        self,
        flip: bool = True,
        vertical_flip: bool = False,
        zoom: float = 0.0,
        shift: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs, autocast=False)
        self.input_spec = keras.layers.InputSpec(ndim=4)
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.amounts = self.add_weight(
            (4,), "zeros", dtype="float32", trainable=False, autocast=False, name="amounts"
        )
        self.configure(flip, vertical_flip, zoom, shift)
        self.built = True

    def configure(self, flip: bool, vertical_flip: bool, zoom: float, shift: float) -> None:
        """Set what is drawn from now on. The arguments are the constructor's."""
        for name, switch in (("flip", flip), ("vertical_flip", vertical_flip)):
            if not isinstance(switch, bool):
                raise ValueError(f"`{name}` must be True or False. Received: {name}={switch!r}")
        for name, amount in (("zoom", zoom), ("shift", shift)):
            if not 0 <= amount < 1:
                raise ValueError(f"`{name}` must be in [0, 1). Received: {name}={amount!r}")
        self._chosen = {"flip": flip, "vertical_flip": vertical_flip, "zoom": zoom, "shift": shift}
        self.amounts.assign([0.5 * vertical_flip, 0.5 * flip, float(zoom), float(shift)])

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        if training:
            flip, zoom, shift = self.amounts[:2], self.amounts[2], self.amounts[3]
            warp = draw_warp(ops.shape(images)[0], flip, zoom, shift, self.seed_generator)
            images = apply_warp(images, warp)
        return ops.cast(images, self.compute_dtype)

    def compute_output_spec(self, images: Tensor, training: bool = False) -> keras.KerasTensor:
        return keras.KerasTensor(images.shape, self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._chosen, "seed": self.seed}
