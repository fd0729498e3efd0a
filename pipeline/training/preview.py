"""Shows what a recipe's augmentation does to some of the images."""

import math

import keras
import numpy as np
from PIL import Image

from fitgap.augment import Augmenter
from fitgap.data.store import Images
from fitgap.settings import Recipe

_IMAGES, _VIEWS = 8, 4
_WIDEST = 1100  # pixels, since the picture goes into every page and log


def augmentation_grid(images: Images, positions: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Return one uint8 picture: a row of originals, and below each some random views of it."""
    originals = images[positions[:: max(1, len(positions) // _IMAGES)][:_IMAGES]]
    copies, showings = (
        np.tile(originals, (_VIEWS, 1, 1, 1)),
        np.arange(_VIEWS).repeat(len(originals)),
    )
    shown, _ = Augmenter([recipe.amounts])(copies, np.zeros((len(showings), 1)), showings + 1)
    views = keras.ops.convert_to_numpy(shown)
    tiles = np.concatenate([originals, views.round().astype(np.uint8)])
    framed = np.pad(tiles, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=255)
    grid = np.vstack([np.hstack(list(row)) for row in np.split(framed, _VIEWS + 1)])
    return np.asarray(Image.fromarray(grid).reduce(math.ceil(grid.shape[1] / _WIDEST)))
