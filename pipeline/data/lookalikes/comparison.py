"""How far two similar images differ: lay one over the other, and measure what is left."""

import numpy as np
from scipy.ndimage import maximum_filter, uniform_filter

from fitgap.data.lookalikes.views import MIDDLE, grid, inside, to_grey, view

_COARSE, _FINE = 12, 20
# The share of the coarse view that a copy may leave unexplained, after each step of alignment.
_COARSE_LIMITS = (0.2, 0.08, 0.06)
_LARGEST_RESCALE = 1.35
_LARGEST_MOVE = 3.5  # thumbnail pixels
_LARGEST_GAIN, _LARGEST_OFFSET = 1.3, 20
_BLOWN_OUT = 250
# Set from planted copies: see benchmarks/duplicates.py.
_DETAIL_TOLERANCE, _COLOUR_TOLERANCE = 0.2, 2.0


def difference(
    first: np.ndarray, second: np.ndarray, first_frames: np.ndarray, second_frames: np.ndarray
) -> np.ndarray:
    """For pairs of thumbnails: 0 if they are the same, and above 1 past what edits do.

    Infinite where they cannot be laid over each other at all.
    """
    result = np.full(len(first), np.inf, np.float32)
    first_grey, second_grey = to_grey(first), to_grey(second)
    alive, frames = np.arange(len(first)), second_frames
    for side, limit in (*((_COARSE, limit) for limit in _COARSE_LIMITS), (_FINE, np.inf)):
        frames, unexplained = _align(
            first_grey[alive], second_grey[alive], first_frames[alive], frames, side
        )
        keep = (unexplained < limit) & _is_slight(first_frames[alive], frames)
        alive, frames = alive[keep], frames[keep]
        if not len(alive):
            return result
    result[alive] = _mismatch(first[alive], second[alive], first_frames[alive], frames)
    return result


def _align(
    first: np.ndarray, second: np.ndarray, fixed: np.ndarray, moving: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """One Lucas-Kanade step on the `moving` frames, and the share of variance it leaves."""
    target = view(first, fixed, side, blur=0.6)
    seen = view(second, moving, side, blur=0.6).reshape(len(first), -1, 1)
    down, across = (slope * ((side - 1) / 2) for slope in np.gradient(target, axis=(1, 2)))
    contrast = target - target.mean(axis=(1, 2), keepdims=True)
    # What a shift and a stretch along each axis, a gain and an offset would each add.
    effects = [down, down * grid(side)[:, None], across, across * grid(side), contrast]
    basis = np.stack([*effects, np.ones_like(target)], axis=1).reshape(len(first), 6, -1)
    basis *= (inside(fixed, side) & inside(moving, side)).reshape(len(first), 1, -1)
    normal = basis @ basis.swapaxes(1, 2) + np.eye(6)
    fit = np.linalg.solve(normal, basis @ seen).astype(np.float32)[..., 0]
    left = seen[..., 0] * basis[:, 5] - (fit[:, None] @ basis)[:, 0]
    move = (fit[:, :4] / fit[:, 4:5].clip(0.5, 2)).clip(-0.2, 0.2).reshape(-1, 2, 2)
    return moving - moving[..., 1:] * move, np.square(left).sum(axis=1) / normal[:, 4, 4]


def _is_slight(first_frames: np.ndarray, second_frames: np.ndarray) -> np.ndarray:
    """Whether a slight crop could turn one frame into the other."""
    (centre, half), (other_centre, other_half) = first_frames.T, second_frames.T
    rescale = np.abs(np.log(np.abs(other_half) / half))
    move = np.abs(centre - MIDDLE - np.sign(other_half) * (other_centre - MIDDLE))
    return ((rescale < np.log(_LARGEST_RESCALE)) & (move < _LARGEST_MOVE)).all(axis=0)


def _mismatch(
    first: np.ndarray, second: np.ndarray, first_frames: np.ndarray, second_frames: np.ndarray
) -> np.ndarray:
    """Each place counts against its own contrast, so a shared outline cannot hide the rest."""
    one, other = (
        view(np.moveaxis(images, 3, 1).astype(np.float32), frames, _FINE, blur=0.4)
        for images, frames in ((first, first_frames), (second, second_frames))
    )
    mask = (inside(first_frames, _FINE) & inside(second_frames, _FINE))[:, None]
    swap = _total(one * mask) > _total(other * mask)
    darker, brighter = np.where(swap, other, one), np.where(swap, one, other)
    # Some error is expected everywhere, and more of it at edges.
    allowance = 10 + 0.1 * _local(_edges(brighter).mean(axis=1, keepdims=True), 3)
    beside_white = maximum_filter(brighter > _BLOWN_OUT, 5, axes=(2, 3))
    trust = mask / np.where(beside_white, 100 * allowance, allowance)
    predicted = _brightened(darker, brighter, trust)
    # White cannot get brighter, so a sample with some in it gains anything from nothing to all.
    bounds = np.minimum(darker, predicted), np.maximum(darker, predicted)
    predicted = np.where(beside_white, brighter.clip(*bounds), predicted)
    error = brighter - predicted
    colour = (np.square(error) * (mask / allowance)).mean(axis=(1, 2, 3))

    clear = mask & np.roll(mask, 1, axis=2) & np.roll(mask, 1, axis=3)
    stray, bright, dark = (
        _edges(to_grey(np.moveaxis(planes, 1, 3))[:, None]) * clear
        for planes in (error, brighter, predicted)
    )
    edges = _local((bright + dark) / 2, 5)
    detail = (_local(stray, 5) / (edges + 30)).mean(axis=(1, 2, 3))
    mismatch = np.maximum(detail / _DETAIL_TOLERANCE, colour / _COLOUR_TOLERANCE)
    return np.where(edges.max(axis=(1, 2, 3)) > 4, mismatch, np.inf)  # blanks prove nothing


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


def _edges(planes: np.ndarray) -> np.ndarray:
    energy = np.zeros_like(planes)
    energy[:, :, 1:] = np.square(np.diff(planes, axis=2))
    energy[..., 1:] += np.square(np.diff(planes, axis=3))
    return energy


def _local(planes: np.ndarray, side: int) -> np.ndarray:
    return uniform_filter(planes, side, axes=(2, 3))


def _total(planes: np.ndarray) -> np.ndarray:
    return planes.sum(axis=(1, 2, 3), keepdims=True)
