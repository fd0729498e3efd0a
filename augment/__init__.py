"""Image augmentation in Keras's own operations, for any backend and any Keras model."""

from fitgap.augment.augmenter import Augmenter
from fitgap.augment.layers import RandomCutout, RandomJitter, RandomMix, RandomWarp
from fitgap.augment.warp import Warp, apply_warp, choose_warp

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
