"""Image augmentation in Keras's own operations, for any backend and any Keras model."""

from fitgap.augment.layers import RandomWarp
from fitgap.augment.warp import Warp, apply_warp, draw_warp

__all__ = ["RandomWarp", "Warp", "apply_warp", "draw_warp"]
