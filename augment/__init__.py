"""Image augmentation in Keras's own operations, for any backend and any Keras model."""

from fitgap.augment.augmenter import Augmenter
from fitgap.augment.colour import RandomJitter
from fitgap.augment.patches import RandomCutout, RandomMix
from fitgap.augment.warp import RandomWarp, Warp, apply_warp, choose_warp

__all__ = [
    "Augmenter",
    "RandomCutout",
    "RandomJitter",
    "RandomMix",
    "RandomWarp",
    "Warp",
    "apply_warp",
    "choose_warp",
]
