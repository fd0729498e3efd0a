"""Shows what a recipe's augmentation does to some of the images."""

import math

import numpy as np
from PIL import Image

from fitgap.augment import Augmenter
from fitgap.data.store import Images
from fitgap.settings import Recipe
from fitgap.training.device.transforms import compiled

_IMAGES, _VIEWS = 8, 4
_WIDEST = 1100  # pixels, since the picture goes into every page and log


def augmentation_grid(images: Images, positions: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Return one uint8 picture: a row of originals, and below each some random views of it."""
    originals = images[positions[:: max(1, len(positions) // _IMAGES)][:_IMAGES]]
    copies = np.tile(originals, (_VIEWS, 1, 1, 1))
    showings = np.arange(1, _VIEWS + 1, dtype=np.int32).repeat(len(originals))
    draws = np.random.default_rng(0).random((len(copies), Augmenter.draw_count), np.float32)
    # As one program, since JAX would compile each of its operations apart.
    views = np.asarray(compiled(Augmenter([recipe.amounts]).view)(copies, showings, draws))
    tiles = np.concatenate([originals, views.round().astype(np.uint8)])
    framed = np.pad(tiles, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=255)
    grid = np.vstack([np.hstack(list(row)) for row in np.split(framed, _VIEWS + 1)])
    return np.asarray(Image.fromarray(grid).reduce(math.ceil(grid.shape[1] / _WIDEST)))
