"""All the augmentations in their order, for a training step that serves many recipes."""

from collections.abc import Callable, Collection, Mapping
from itertools import accumulate
from typing import Any

import keras
from keras import ops

from fitgap.augment import colour, patches, warp
from fitgap.augment.random_layer import RandomLayer, Tensor

# By the names of the layers' arguments, and `alternate_flip`. What is absent is off.
Amounts = Mapping[str, float]

STAGES = (warp.RandomWarp, colour.RandomJitter, patches.RandomCutout, patches.RandomMix)
_COLUMNS = list(accumulate((kind.draw_count for kind in STAGES), initial=0))


class Augmenter(keras.layers.Layer):
    """Each stage has its own columns of the draws, so none depends on which others exist.

    Args:
        planned: all the amounts that it will be tuned to. A stage that none uses costs nothing.
            It starts with all of them on.
        fuse: compiles a stage on its own, in a step that is not compiled whole.
    """

    draw_count = _COLUMNS[-1]

    def __init__(
        self, planned: Collection[Amounts], fuse: Callable[[Any], Any] = lambda stage: stage
    ) -> None:
        super().__init__(dtype="float32", autocast=False)
        used = {name: amount for plan in planned for name, amount in plan.items() if amount}
        self._alternates, self._fuse = "alternate_flip" in used, fuse
        self.stages = [
            kind(**_arguments(kind, used), dtype="float32")
            for kind in STAGES
            if used.keys() & kind.limits or (kind is warp.RandomWarp and self._alternates)
        ]
        self.alternate = self.add_weight((), "zeros", trainable=False)
        self.seed_generator = keras.random.SeedGenerator(0)
        self.tune(used)
        self.built = True

    def tune(self, amounts: Amounts, seed: int = 0) -> None:
        """Set the amounts, and start the draws again from `seed`."""
        for stage in self.stages:
            stage.configure(**_arguments(type(stage), amounts))
        self.alternate.assign(float(amounts.get("alternate_flip", 0)))
        self.seed_generator.state.assign([seed % 2**30, 0])

    def call(
        self, images: Tensor, targets: Tensor, showings: Tensor, draws: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the augmented images, and their targets after any mixing.

        Args:
            showings: `[n]`, up by one each time that an image is shown. Odd ones are mirrored.
            draws: `[n, draw_count]`, uniform in [0, 1). By default, new ones.
        """
        if draws is None and self.stages:
            shape = (ops.shape(images)[0], self.draw_count)
            draws = keras.random.uniform(shape, dtype="float32", seed=self.seed_generator)
        mirror = self.alternate * ops.cast(showings % 2, "float32") if self._alternates else None
        for stage in self.stages:
            first = _COLUMNS[STAGES.index(type(stage))]
            own = ops.slice(draws, (0, first), (ops.shape(images)[0], stage.draw_count))
            images, targets = self._fuse(stage.in_step)(images, targets, own, mirror)
        return images, targets

    def view(self, images: Tensor, showings: Tensor, draws: Tensor) -> Tensor:
        """Return the float32 images that these draws give. It changes no state."""
        no_targets = ops.zeros((ops.shape(images)[0], 1))
        return ops.cast(self(images, no_targets, showings, draws)[0], "float32")


def _arguments(kind: type[RandomLayer], amounts: Amounts) -> dict[str, Any]:
    return {
        name: (bool if limit is None else float)(amounts.get(name, 0))
        for name, limit in kind.limits.items()
    }
