"""The Keras layers. Each takes `[n, h, w, c]` images of any type, and acts only in training."""

from typing import Any, ClassVar

import keras
from keras import ops

from fitgap.augment.colour import adjust_colour
from fitgap.augment.patches import box_mask, erase, mix
from fitgap.augment.warp import Tensor, apply_warp, choose_warp

_serializable = keras.saving.register_keras_serializable(package="fitgap")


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


@_serializable
class RandomWarp(RandomLayer):
    """Flips, zooms, shifts and rotates each image by its own amount, in any range of values.

    Args:
        flip: mirror half of the images left to right.
        vertical_flip: turn half of the images upside down.
        zoom: largest zoom in or out, as a share of the side.
        shift: largest shift along each axis, as a share of the side.
        rotate: largest rotation either way, in degrees. A layer made without any uses a quicker
            resample, and cannot be configured to rotate later.
        seed: makes the draws repeatable.
    """

    limits: ClassVar = {"vertical_flip": None, "flip": None, "zoom": 1, "shift": 1, "rotate": 360}
    draw_count = 6

    def __init__(
        self,
        flip: bool = True,
        vertical_flip: bool = False,
        zoom: float = 0.0,
        shift: float = 0.0,
        rotate: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        self._rotates = bool(rotate)
        amounts = dict(zip(self.limits, (vertical_flip, flip, zoom, shift, rotate), strict=True))
        super().__init__(amounts, seed, **kwargs)
        self.input_spec = keras.layers.InputSpec(ndim=4)

    def configure(self, **amounts: Any) -> None:
        if amounts.get("rotate") and not self._rotates:
            raise ValueError("`rotate` cannot be switched on: this layer was made without it.")
        super().configure(**amounts)

    def transform(self, inputs: Tensor, draws: Tensor, mirror: Tensor | None = None) -> Tensor:
        """`mirror` is 1 for each image to be mirrored on top of what is drawn, else 0."""
        amounts = self.amounts
        rotate = amounts[4] if self._rotates else None
        warp = choose_warp(draws, amounts[:2] / 2, amounts[2], amounts[3], rotate)
        if mirror is not None:
            warp = warp._replace(scale=warp.scale * (1 - mirror[:, None] * ops.array([0.0, 2.0])))
        return apply_warp(inputs, warp)


@_serializable
class RandomJitter(RandomLayer):
    """Scales brightness, contrast and saturation, each by `1 +- jitter`. Takes RGB in 0 to 255."""

    limits: ClassVar = {"jitter": 1}
    draw_count = 3

    def __init__(self, jitter: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__({"jitter": jitter}, seed, **kwargs)

    def transform(self, inputs: Tensor, draws: Tensor) -> Tensor:
        return adjust_colour(inputs, 1 + self.amounts[0] * (2 * draws - 1))


@_serializable
class RandomCutout(RandomLayer):
    """Fills a box, whose side is the share `cutout` of the image's, with the mean colour."""

    limits: ClassVar = {"cutout": 1}
    draw_count = 2

    def __init__(self, cutout: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__({"cutout": cutout}, seed, **kwargs)

    def transform(self, inputs: Tensor, draws: Tensor) -> Tensor:
        return erase(inputs, box_mask(inputs, draws, self.amounts[0]))


@_serializable
class RandomMix(RandomLayer):
    """Mixes each image of a shuffled batch with its neighbour. Takes `(images, one-hot labels)`.

    With both amounts on, each image gets one or the other.

    Args:
        mixup: the neighbour is blended in, with a share that is uniform up to this.
        cutmix: a box of the neighbour is pasted in, with an area that is uniform up to this.
    """

    limits: ClassVar = {"mixup": 1, "cutmix": 1}
    draw_count = 4

    def __init__(
        self, mixup: float = 0.0, cutmix: float = 0.0, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__({"mixup": mixup, "cutmix": cutmix}, seed, **kwargs)

    def transform(self, inputs: tuple[Tensor, Tensor], draws: Tensor) -> tuple[Tensor, Tensor]:
        images, targets = inputs
        blending, pasting = ops.sign(self.amounts[0]), ops.sign(self.amounts[1])
        pastes = draws[:, 3, None, None, None] * (blending + pasting) < pasting
        box = box_mask(images, draws[:, :2], ops.sqrt(self.amounts[1] * draws[:, 2:3]))
        share = self.amounts[0] * draws[:, 2, None, None, None]
        return mix(images, targets, ops.where(pastes, box, share))
