"""Smooth views of thumbnails, through frames that can be moved, scaled and mirrored.

A span is a centre and a half-width, in thumbnail pixels; a negative half-width reads backwards.
A frame is `[2, 2]`: a span of rows and a span of columns. Planes are float `[n, c, 32, 32]`.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from fitgap.data.decoding import THUMBNAIL_SIDE
from fitgap.data.store import Images, Rows

MIDDLE, HALF = (THUMBNAIL_SIDE - 1) / 2, THUMBNAIL_SIDE / 2
# The share of a thumbnail that can be sampled without the blur reaching past its border.
CLEAR = 0.91
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# A narrower Gaussian no longer interpolates evenly between pixels.
LEAST_SIGMA = 0.6

_PIXELS = np.arange(THUMBNAIL_SIDE, dtype=np.float32)
_EDGE_NOISE = 2


@dataclass(frozen=True)
class Thumbnails:
    """Images squeezed into squares, and the `[n, 2]` heights and widths that they had."""

    pixels: Images
    sizes: np.ndarray

    def __len__(self) -> int:
        return len(self.sizes)

    def select(self, positions: np.ndarray) -> "Thumbnails":
        return Thumbnails(Rows(self.pixels, positions), self.sizes[positions])

    @cached_property
    def aspects(self) -> np.ndarray:
        """Return each image's width over its height."""
        return (self.sizes[:, 1] / self.sizes[:, 0]).astype(np.float32)

    @cached_property
    def square_shares(self) -> np.ndarray:
        """Return the shares of each image's height and width that its central square takes up."""
        return (self.sizes.min(axis=1, keepdims=True) / self.sizes).astype(np.float32)


def colour_planes(thumbnails: np.ndarray) -> np.ndarray:
    """Return uint8 thumbnails as float planes of red, green and blue."""
    return np.moveaxis(thumbnails, 3, 1).astype(np.float32, order="C")


def grey_planes(thumbnails: np.ndarray) -> np.ndarray:
    grey = thumbnails.reshape(-1, 3).astype(np.float32) @ LUMA
    return grey.reshape(len(thumbnails), 1, *thumbnails.shape[1:3])


def content_frames(thumbnails: np.ndarray) -> np.ndarray:
    """Frame each image's detail: most of a photo, but only the object on a backdrop."""
    grey = grey_planes(thumbnails)[:, 0]
    edges = np.abs(np.diff(grey, axis=1)[:, :, 1:]) + np.abs(np.diff(grey, axis=2)[:, 1:])
    edges = np.sqrt(np.maximum(edges - _EDGE_NOISE, 1e-6))
    profiles = np.stack([edges.sum(axis=2), edges.sum(axis=1)], axis=1)
    profiles /= profiles.sum(axis=2, keepdims=True)
    positions = _PIXELS[1:] - 0.25
    centre = profiles @ positions
    spread = np.sqrt(np.maximum(profiles @ positions**2 - centre**2, 4))
    return np.stack([centre, 1.6 * spread], axis=2)


def central_frames(shares: np.ndarray) -> np.ndarray:
    """Frame the middle of an image. `shares` is `[..., 2]`, of its height and of its width."""
    return np.stack([np.full(shares.shape, MIDDLE), HALF * shares], axis=-1).astype(np.float32)


@cache
def grid(side: int) -> np.ndarray:
    """Place `side` samples evenly in a frame that runs from -1 to 1."""
    return np.linspace(-1, 1, side, dtype=np.float32)


def sampling_weights(spans: np.ndarray, side: int, sigma: np.ndarray) -> np.ndarray:
    """Return the `[..., side, 32]` Gaussian weights that take `side` samples along each span."""
    centres = _positions(spans, side).clip(0, THUMBNAIL_SIDE - 1)[..., None]
    weights = np.square(_PIXELS - centres)
    weights *= (-0.5 / np.maximum(sigma, LEAST_SIGMA) ** 2)[..., None, None]
    np.exp(weights.clip(min=-20, out=weights), out=weights)  # denormal numbers are slow
    weights /= (weights @ np.ones(THUMBNAIL_SIDE, np.float32))[..., None]
    return weights


def view(planes: np.ndarray, frames: np.ndarray, side: int, blur: float | np.ndarray) -> np.ndarray:
    """Sample each frame `side` by `side`. `blur` is a sigma, in units of the half-width."""
    weights = sampling_weights(frames, side, blur * np.abs(frames[..., 1]))
    return weights[:, :1] @ planes @ weights[:, 1:].swapaxes(2, 3)


def inside(frames: np.ndarray, side: int) -> np.ndarray:
    """Say which of the `[n, 1, side, side]` samples lie clear of the thumbnail's border."""
    positions = _positions(frames, side)
    clear = (positions > 0.7) & (positions < THUMBNAIL_SIDE - 1.7)
    return clear[:, :1, :, None] & clear[:, 1:, None, :]


def rotated(planes: np.ndarray, angles: np.ndarray, aspects: np.ndarray) -> np.ndarray:
    """Rotate each image about its centre, as it was before it was squeezed into a square.

    Args:
        angles: in radians.
        aspects: each image's width over its height.
    """
    count, channels, side, _ = planes.shape
    cos, sin, aspects = (v[:, None, None] for v in (np.cos(angles), np.sin(angles), aspects))
    down, across = (_PIXELS - MIDDLE)[:, None], _PIXELS - MIDDLE
    rows = (MIDDLE + cos * down - sin * aspects * across).clip(0, side - 1.001)
    columns = (MIDDLE + cos * across + sin / aspects * down).clip(0, side - 1.001)
    top, left = np.floor(rows), np.floor(columns)
    starts = np.arange(count * channels).reshape(count, channels, 1, 1) * side**2
    corner = starts + (top * side + left).astype(int)[:, None]
    flat, rightward, downward = planes.ravel(), (columns - left)[:, None], (rows - top)[:, None]
    upper = _between(flat.take(corner), flat[1:].take(corner), rightward)
    lower = _between(flat[side:].take(corner), flat[side + 1 :].take(corner), rightward)
    return _between(upper, lower, downward)


def _between(start: np.ndarray, end: np.ndarray, share: np.ndarray) -> np.ndarray:
    return start + share * (end - start)


def _positions(spans: np.ndarray, side: int) -> np.ndarray:
    return spans[..., :1] + spans[..., 1:] * grid(side)
