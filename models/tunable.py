"""Regularisers whose strengths are variables, so that one compiled step serves any strength."""

from typing import Any

import keras
from keras import ops

Tensor = Any


class Dial(keras.layers.Layer):
    """One float32 value that a compiled step reads afresh on every call.

    It is a layer because JAX bakes in, without a word, any variable that no layer tracks.
    """

    def __init__(self) -> None:
        super().__init__()
        self.value = self.add_weight((), "zeros", dtype="float32", trainable=False, autocast=False)
        self.built = True


class TunableL1L2(keras.regularizers.L1L2):
    """L1 and L2 with factors read from dials. A term without a dial costs nothing.

    L1 reports its value but passes no gradient: the optimiser's proximal step applies it,
    which is what makes weights exactly zero.

    Args:
        anchor: what L2 pulls the kernel towards, if not zero.
        also: a regulariser that the kernel had already.
    """

    def __init__(
        self, l1: Dial | None, l2: Dial | None, anchor: Tensor | None = None, also: Any = None
    ) -> None:
        super().__init__()
        self.l1_dial, self.l2_dial, self.anchor, self.also = l1, l2, anchor, also

    def __call__(self, kernel: Tensor) -> Tensor:
        penalty = ops.zeros(()) if self.also is None else self.also(kernel)
        if self.l1_dial is not None:
            penalty += self.l1_dial.value * ops.sum(ops.abs(ops.stop_gradient(kernel)))
        if self.l2_dial is not None:
            away = kernel if self.anchor is None else kernel - self.anchor
            penalty += self.l2_dial.value * ops.sum(away * away)
        return penalty


class TunableDropout(keras.layers.Dropout):
    """Inverted dropout with its rate on a dial, and a new mask for each image."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(rate=0.0, **kwargs)
        self.seed_generator = keras.random.SeedGenerator(0)
        self.dial = Dial()

    def _build_at_init(self) -> None:
        """Stay unlocked until `__init__` above has added its state."""

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        rate = self.dial.value
        draws = keras.random.uniform(ops.shape(inputs), dtype="float32", seed=self.seed_generator)
        return inputs * (
            ops.cast(draws >= rate, inputs.dtype) * ops.cast(1 / (1 - rate), inputs.dtype)
        )
