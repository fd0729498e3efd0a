"""Finds each image's few most similar others, from a short description of each."""

import numpy as np
from scipy.fft import dct

from fitgap.data.lookalikes.views import grid, to_grey, view

_SIDE = 12
_SHAPE_TERMS, _COLOUR_TERMS = 6, 3
_COSINES = dct(np.eye(_SIDE, dtype=np.float32), axis=0, norm="ortho")
# A crop changes the rim most.
_WINDOW = np.outer(*[np.cos(1.2 * grid(_SIDE))] * 2)
_BUCKET = 32
_SCORES_PER_BLOCK = 2**24
_LEAST_SIMILARITY = 0.8
# The terms that change sign in a mirror: those of odd frequency along a row.
_ODD = (
    np.hstack([np.arange(n * n) % n % 2 for n in (_SHAPE_TERMS, *[_COLOUR_TERMS] * 2, 1, 1)]) == 1
)


def describe(thumbnails: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Unit vectors of coarse shape and colour, which edits barely change."""
    grey = to_grey(thumbnails)
    planes = np.stack([grey, thumbnails[..., 0] - grey, thumbnails[..., 2] - grey], axis=1)
    views = view(planes, frames, _SIDE, blur=0.6)
    means = np.average(views.reshape(len(views), 3, -1), axis=2, weights=_WINDOW.ravel())
    terms = _COSINES @ ((views - means[..., None, None]) * _WINDOW) @ _COSINES.T
    frequency = np.add.outer(*[np.arange(_SHAPE_TERMS, dtype=np.float32)] * 2)
    shape = terms[:, 0, :_SHAPE_TERMS, :_SHAPE_TERMS] * np.sqrt(frequency)
    colour = terms[:, 1:, :_COLOUR_TERMS, :_COLOUR_TERMS]
    tint = means[:, 1:] / (means[:, :1] + 20)
    parts = [_unit(shape, 1), 0.8 * _unit(colour, 15), 1.5 * tint]
    return _unit(np.hstack(parts), 1e-6)


def candidate_pairs(descriptions: np.ndarray, neighbours: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs `[k, 2]` worth a close look, and whether to look at the second in a mirror."""
    count = len(descriptions)
    unsigned = np.where(_ODD, np.abs(descriptions), descriptions)
    # Each image looks only at earlier ones: half the work, and a set of copies still links up.
    padded = np.vstack([unsigned, np.zeros((-count % _BUCKET, len(_ODD)), np.float32)])
    block = max(1, _SCORES_PER_BLOCK // len(padded) // _BUCKET) * _BUCKET
    pairs, in_mirror = [], []
    for start in range(0, count, block):
        scores = padded[start : start + block] @ padded[: start + block].T
        scores[:, start:] = np.tril(scores[:, start:], -1)
        columns = _largest(scores, neighbours)
        rows, ranks = np.nonzero(np.take_along_axis(scores, columns, axis=1) > _LEAST_SIMILARITY)
        found = np.stack([columns[rows, ranks], start + rows], axis=1)
        products = descriptions[found[:, 0]] * descriptions[found[:, 1]]
        even, odd = products[:, ~_ODD].sum(axis=1), products[:, _ODD].sum(axis=1)
        for mirror, lead in ((False, odd), (True, -odd)):  # nearly symmetric: look both ways
            pairs.append(found[(even + lead > _LEAST_SIMILARITY) & (lead > -0.005)])
            in_mirror.append(np.full(len(pairs[-1]), mirror))
    return np.vstack(pairs), np.concatenate(in_mirror)


def _largest(scores: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` largest scores.

    They lie in the `count` buckets with the largest maxima, which are far quicker to rank.
    """

    def top(values: np.ndarray) -> np.ndarray:
        return np.argpartition(values, -min(count, values.shape[1]), axis=1)[:, -count:]

    stride = scores.shape[1] // _BUCKET
    buckets = top(scores.reshape(len(scores), _BUCKET, stride).max(axis=1))
    columns = (buckets[:, :, None] + stride * np.arange(_BUCKET)).reshape(len(scores), -1)
    return np.take_along_axis(columns, top(np.take_along_axis(scores, columns, axis=1)), axis=1)


def _unit(terms: np.ndarray, floor: float) -> np.ndarray:
    flat = terms.reshape(len(terms), -1)
    return flat / np.sqrt(np.square(flat).sum(axis=1, keepdims=True) + floor**2)
