"""Short descriptions of what lies in a frame: its coarse shape and colour, as a unit vector.

Terms are the coefficients `[n, ..., 3, 7, 7]` of a view's grey, red less grey and blue less grey
in polynomials of each degree down and across. They are linear in the pixels and separable, so
the terms of a whole grid of frames cost two matrix products.
"""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial.legendre import legvander

from fitgap.data.decoding import THUMBNAIL_SIDE
from fitgap.data.duplicates import views
from fitgap.data.duplicates.views import HALF, LUMA, MIDDLE, central_frames, grid

_SIDE, _BLUR = 12, 0.11
# Other degrees, tapers and weights ranked no more than 2% more planted crops first.
_SHAPE_DEGREE, _COLOUR_DEGREE = 6, 3
_DEGREES = np.add.outer(*[np.arange(_SHAPE_DEGREE + 1, dtype=np.float32)] * 2)
_SHAPE, _COLOUR = ((_DEGREES > 0) & (most >= _DEGREES) for most in (_SHAPE_DEGREE, _COLOUR_DEGREE))
_PARITY = (-1) ** _DEGREES[0]
_LEAST_VARIANCE = 0.003  # a seventh of the mean, so that noise is not blown up
_OPPONENTS = np.stack([LUMA, (1, 0, 0) - LUMA, (0, 0, 1) - LUMA]).astype(np.float32)

# What a mirror multiplies each entry of a description by, and the entry for grey's slope across.
_SIGNS = np.broadcast_to(_PARITY, _DEGREES.shape)
MIRROR = np.hstack([_SIGNS[_SHAPE], _SIGNS[_COLOUR], _SIGNS[_COLOUR], 1, 1, 1]).astype(np.int8)
SLOPE = 0


def _polynomials() -> np.ndarray:
    """Orthogonal under a taper, because a frame that is a little off changes its rim most."""
    taper = np.sqrt(np.cos(1.2 * grid(_SIDE)))[:, None]
    basis = taper * np.linalg.qr(taper * legvander(grid(_SIDE), _SHAPE_DEGREE))[0]
    return (basis / basis[:, 0].sum()).T.astype(np.float32)


_POLYNOMIALS = _polynomials()


def grid_terms(thumbnails: np.ndarray, grids: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the terms `[n, s * s, 3, 7, 7]` of each grid: its `[s, 2]` spans, down and across."""
    planes = _opponent_planes(thumbnails)
    count, size = len(planes), len(_POLYNOMIALS)
    for spans in grids:
        weights = _weights(spans).reshape(-1, THUMBNAIL_SIDE)
        terms = (weights @ planes @ weights.T).reshape(count, 3, len(spans), size, len(spans), size)
        yield terms.transpose(0, 2, 4, 1, 3, 5).reshape(count, -1, 3, size, size)


def frame_terms(thumbnails: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return the terms `[n, f, 3, 7, 7]` of frames that are `[n, f, 2, 2]` or `[f, 2, 2]`."""
    weights = _weights(frames)
    down, across = weights[..., :1, :, :], weights[..., 1:, :, :]
    return down @ _opponent_planes(thumbnails)[:, None] @ across.swapaxes(-1, -2)


def rotated_terms(thumbnails: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the terms `[n, a, 3, 7, 7]` of the middle of each image, at several angles.

    Args:
        shares: of each image, that its central square takes up.
        weights: from `rotation_weights`.
    """
    squares = central_frames(shares * MIDDLE / HALF)
    seen = views.view(_opponent_planes(thumbnails), squares, THUMBNAIL_SIDE, blur=0)
    terms = seen.reshape(-1, THUMBNAIL_SIDE**2) @ weights
    return terms.reshape(len(seen), 3, -1, *_DEGREES.shape).swapaxes(1, 2)


def rotation_weights(share: float, angles: np.ndarray) -> np.ndarray:
    """Return the weights that take the terms of the middle `share` of a square, at each angle.

    Rotating the weights one way, once, stands for rotating every image the other way.
    """
    weights = _weights(central_frames(np.array([share])))[0]
    upright = np.einsum("ur,vc->uvrc", weights, weights).reshape(1, -1, *[THUMBNAIL_SIDE] * 2)
    planes = views.rotated(upright.repeat(len(angles), axis=0), -angles, np.ones_like(angles))
    return planes.reshape(-1, THUMBNAIL_SIDE**2).T


def upside_down(terms: np.ndarray) -> np.ndarray:
    """Return the terms of the same frames, read from the bottom up."""
    return terms * _PARITY[:, None]


def describe(terms: np.ndarray, brightness: float) -> np.ndarray:
    """Convert terms to unit vectors, in which mean brightness has the weight given.

    Higher degrees are weighted up, since photos have far less of them.
    """
    grey, chroma = terms[..., 0, :, :], terms[..., 1:, :, :]
    shape = grey[..., _SHAPE] * _DEGREES[_SHAPE] ** 0.75
    colour = (chroma[..., _COLOUR] * _DEGREES[_COLOUR] ** 0.5).reshape(*shape.shape[:-1], -1)
    mean = grey[..., :1, 0]
    tint = chroma[..., 0, 0] / (mean + 20)
    parts = [_unit(shape, 0.2), 0.8 * _unit(colour, 1), 3 * tint, brightness * (mean / 128 - 1)]
    return _unit(np.concatenate(parts, axis=-1), 1e-6)


def whitening(sample: np.ndarray) -> np.ndarray:
    """Return the matrix that plays down what descriptions `[n, f, terms]` have in common.

    Otherwise product shots are matched by their outlines. The matrix commutes with `MIRROR`.
    """
    vectors = sample.reshape(-1, len(MIRROR))
    vectors = np.vstack([vectors, vectors * MIRROR])
    variances, axes = np.linalg.eigh(vectors.T @ vectors / len(vectors))
    # A few images say little about which directions are rare.
    floor = _LEAST_VARIANCE + 1 / len(sample)
    return (axes / np.sqrt(variances + floor)) @ axes.T


def whitened(descriptions: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a `whitening` matrix to descriptions, and make them unit vectors again."""
    vectors = descriptions.reshape(-1, len(MIRROR)) @ matrix
    return _unit(vectors, 1e-6).reshape(descriptions.shape)


def _weights(spans: np.ndarray) -> np.ndarray:
    """`[..., 7, 32]`: what each pixel along a span adds to the term of each degree."""
    return _POLYNOMIALS @ views.sampling_weights(spans, _SIDE, _BLUR * np.abs(spans[..., 1]))


def _opponent_planes(thumbnails: np.ndarray) -> np.ndarray:
    planes = views.colour_planes(thumbnails)
    return (_OPPONENTS @ planes.reshape(len(planes), 3, -1)).reshape(planes.shape)


def _unit(vectors: np.ndarray, floor: float) -> np.ndarray:
    """`floor` keeps what is only noise from being scaled up."""
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + floor**2)[..., None]
