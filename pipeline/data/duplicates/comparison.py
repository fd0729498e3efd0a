"""How far two images differ once one is laid over the other."""

import numpy as np

from fitgap.data.duplicates.alignment import Views, distortions, energy, regress
from fitgap.data.duplicates.views import LUMA

_LARGEST_GAIN, _LARGEST_OFFSET = 1.3, 20
_BLOWN_OUT = 250
# JPEG keeps colour far less well than brightness.
_COLOUR_WEIGHT = 0.03
# Rounding to whole grey levels leaves this much, so that two blanks prove nothing.
_NOISE = 0.05


def difference(views: Views) -> np.ndarray:
    """Give the error between colour views, as a share of the energy of their edges.

    A change of brightness is no error, nor is a little blur or misalignment. Against edges,
    distinct digits lie several times further from copies than they do against variance.
    """
    first, second, mask = views
    swap = _total(first * mask) > _total(second * mask)
    darker, brighter = np.where(swap, second, first), np.where(swap, first, second)
    grey = _grey(brighter)
    effects = distortions(grey)
    edges = (effects[0] ** 2 + effects[2] ** 2) * mask * (2 / (grey.shape[-1] - 1)) ** 2

    # White cannot get brighter, so a sample with some in it gains anything from nothing to all.
    white = brighter > _BLOWN_OUT
    trust = np.where(_grown(white), np.float32(1e-4), 1) * mask
    predicted = _brightened(darker, brighter, trust)
    bounds = np.minimum(darker, predicted), np.maximum(darker, predicted)
    error = brighter - np.where(_grown(_grown(white)), brighter.clip(*bounds), predicted)

    grey_error = _grey(error)
    _, left = regress(grey_error, effects, mask)
    colour = _COLOUR_WEIGHT * energy((error - grey_error) * mask)
    noise = _NOISE * (_total(mask).ravel() + 1)
    return (energy(left) + colour + noise) / (_total(edges).ravel() + 1e-3)


def _brightened(darker: np.ndarray, brighter: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`darker` under the gain and offset that bring it closest to `brighter`."""
    weights = weights + 1e-9
    weights /= _total(weights)
    dark_mean, bright_mean = _total(weights * darker), _total(weights * brighter)
    spread = darker - dark_mean
    gain = (_total(weights * spread * brighter) + 1) / (_total(weights * spread**2) + 1)
    bright_mean = bright_mean.clip(max=_LARGEST_GAIN * dark_mean + _LARGEST_OFFSET)
    # Between a pure offset and a pure gain: any more freedom would match one hue to another.
    ratio = (bright_mean + 1) / (dark_mean + 1)
    gain = gain.clip(np.minimum(ratio, 1), np.maximum(ratio, 1))
    return np.minimum(bright_mean + gain * spread, 255)


def _grown(marks: np.ndarray) -> np.ndarray:
    """Marks spread by one sample each way."""
    padded = np.pad(marks, ((0, 0), (0, 0), (1, 1), (1, 1)))
    rows = padded[:, :, :-2] | padded[:, :, 1:-1] | padded[:, :, 2:]
    return rows[..., :-2] | rows[..., 1:-1] | rows[..., 2:]


def _grey(views: np.ndarray) -> np.ndarray:
    return np.einsum("c,ncij->nij", LUMA, views)[:, None]


def _total(views: np.ndarray) -> np.ndarray:
    return views.sum(axis=(1, 2, 3), keepdims=True)
