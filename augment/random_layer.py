"""The base of the layers. Each takes `[n, h, w, c]` images of any type, and acts in training."""

from typing import Any, ClassVar

import keras
from keras import ops

Tensor = Any

serializable = keras.saving.register_keras_serializable(package="fitgap")


class RandomLayer(keras.layers.Layer):
    """Its amounts are variables, so `configure` changes them without a new compilation.

    Attributes:
        limits: what each amount must stay below. None marks a switch.
        draw_count: the random numbers that `transform` takes for each image.
    """

    limits: ClassVar[dict[str, float | None]]
    draw_count: ClassVar[int]

    def __init__(self, amounts: dict[str, Any], seed: int | None, **kwargs: Any) -> None:
        super().__init__(**kwargs, autocast=False)
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.amounts = self.add_weight(
            (len(self.limits),), "zeros", dtype="float32", trainable=False, autocast=False
        )
        self._chosen: dict[str, Any] = {}
        self.configure(**amounts)
        self.built = True

    def configure(self, **amounts: Any) -> None:
        """Change some of the amounts that the constructor took."""
        for name, amount in amounts.items():
            limit = self.limits[name]
            if not (isinstance(amount, bool) if limit is None else 0 <= amount < limit):
                expected = "True or False" if limit is None else f"in [0, {limit})"
                raise ValueError(f"`{name}` must be {expected}. Received: {name}={amount!r}")
        self._chosen.update(amounts)
        self.amounts.assign([float(self._chosen[name]) for name in self.limits])

    def transform(self, inputs: Any, draws: Tensor) -> Any:
        """Apply what `draws`, `[n, draw_count]` and uniform in [0, 1), stand for."""
        raise NotImplementedError

    def in_step(self, images: Tensor, targets: Tensor, draws: Tensor, mirror: Tensor) -> Any:
        """Return the images and their targets, as a stage of a training step.

        Args:
            mirror: 1 for each image that is due to be mirrored, else 0. None if none ever is.
        """
        return self.transform(images, draws), targets

    def call(self, inputs: Any, training: bool = False) -> Any:
        if training:
            shape = (ops.shape(keras.tree.flatten(inputs)[0])[0], self.draw_count)
            draws = keras.random.uniform(shape, dtype="float32", seed=self.seed_generator)
            inputs = self.transform(inputs, draws)
        return keras.tree.map_structure(lambda part: ops.cast(part, self.compute_dtype), inputs)

    def compute_output_spec(self, inputs: Any, training: bool = False) -> Any:
        return keras.tree.map_structure(
            lambda part: keras.KerasTensor(part.shape, self.compute_dtype), inputs
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._chosen, "seed": self.seed}
