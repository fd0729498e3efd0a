"""Smooth views of thumbnails, through frames that can be moved and scaled.

A frame is `[2, 2]`: for rows and for columns, its centre and its half-width, in thumbnail pixels.
"""

import numpy as np

from fitgap.data.decoding import THUMBNAIL_SIDE

MIDDLE = (THUMBNAIL_SIDE - 1) / 2

_PIXELS = np.arange(THUMBNAIL_SIDE, dtype=np.float32)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_EDGE_NOISE = 2


def to_grey(thumbnails: np.ndarray) -> np.ndarray:
    return (thumbnails.reshape(-1, 3).astype(np.float32) @ _LUMA).reshape(thumbnails.shape[:3])


def content_frames(grey: np.ndarray) -> np.ndarray:
    """A frame around each image's detail: most of a photo, but only the object on a backdrop."""
    edges = np.abs(np.diff(grey, axis=1)[:, :, 1:]) + np.abs(np.diff(grey, axis=2)[:, 1:])
    edges = np.sqrt(np.maximum(edges - _EDGE_NOISE, 1e-6))
    profiles = np.stack([edges.sum(axis=2), edges.sum(axis=1)], axis=1)
    profiles /= profiles.sum(axis=2, keepdims=True)
    positions = _PIXELS[1:] - 0.25
    centre = profiles @ positions
    spread = np.sqrt(np.maximum(profiles @ positions**2 - centre**2, 4))
    return np.stack([centre, 1.6 * spread], axis=2)


def mirrored(frames: np.ndarray) -> np.ndarray:
    return frames * np.array([[1, 1], [1, -1]], np.float32)


def grid(side: int) -> np.ndarray:
    """Where a view's samples lie in its frame, from -1 to 1."""
    return np.linspace(-1, 1, side, dtype=np.float32)


def view(planes: np.ndarray, frames: np.ndarray, side: int, blur: float) -> np.ndarray:
    """`[n, ..., 32, 32]` to `[n, ..., side, side]`. `blur` is in units of the sample spacing."""
    sigma = np.maximum(blur * np.abs(frames[..., 1:]) * 2 / (side - 1), 0.6)[..., None]
    centres = _positions(frames, side).clip(0, THUMBNAIL_SIDE - 1)[..., None]
    weights = np.exp(np.maximum(np.square(_PIXELS - centres) * (-0.5 / sigma**2), -20))
    weights /= (weights @ np.ones(THUMBNAIL_SIDE, np.float32))[..., None]
    weights = weights.reshape(len(frames), *(1,) * (planes.ndim - 3), 2, side, THUMBNAIL_SIDE)
    return weights[..., 0, :, :] @ planes @ weights[..., 1, :, :].swapaxes(-1, -2)


def inside(frames: np.ndarray, side: int) -> np.ndarray:
    """`[n, side, side]`: which samples lie clear of the thumbnail's border."""
    positions = _positions(frames, side)
    clear = (positions > 0.7) & (positions < THUMBNAIL_SIDE - 1.7)
    return clear[:, 0, :, None] & clear[:, 1, None, :]


def _positions(frames: np.ndarray, side: int) -> np.ndarray:
    return frames[..., :1] + frames[..., 1:] * grid(side)
