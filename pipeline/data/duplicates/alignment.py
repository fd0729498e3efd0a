"""Lays one image over another, by Lucas-Kanade steps from a guess."""

from typing import NamedTuple

import numpy as np

from fitgap.data.duplicates.views import HALF, LEAST_SIGMA, MIDDLE, grid, inside, rotated, view

_LARGEST_STEP = 0.2


class Overlays(NamedTuple):
    """Claims that a frame of image `first` shows the same as a frame of image `second`.

    Attributes:
        angles: by how much to rotate the first about its centre, in radians.
        transposed: whether to swap the second's rows and columns. With frames that read
            backwards, this gives the rotations by right angles.
    """

    first: np.ndarray
    second: np.ndarray
    first_frames: np.ndarray
    second_frames: np.ndarray
    angles: np.ndarray
    transposed: np.ndarray

    def select(self, which: np.ndarray) -> "Overlays":
        return Overlays(*(field[which] for field in self))

    def placement(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and half-width of all the first image, on each axis of the second."""
        scale = self.second_frames[..., 1] / self.first_frames[..., 1]
        centre = self.second_frames[..., 0] + scale * (MIDDLE - self.first_frames[..., 0])
        return centre, HALF * np.abs(scale)

    def overhang(self) -> np.ndarray:
        """Measure how far the first image juts out of the second, which a crop of it cannot."""
        centre, half = self.placement()
        return np.square(np.maximum(np.abs(centre - MIDDLE) + half - HALF, 0) / half).sum(axis=1)


class Views(NamedTuple):
    """Two images `[n, c, side, side]` through their frames, and which samples both really hold."""

    first: np.ndarray
    second: np.ndarray
    mask: np.ndarray


def overlay(
    first: np.ndarray,
    second: np.ndarray,
    overlays: Overlays,
    aspects: np.ndarray,
    side: int,
    blur: float,
) -> Views:
    """View the planes of both images, blurred alike by at least `blur` sample spacings."""
    frames = overlays.first_frames, overlays.second_frames
    smaller = np.minimum(*(np.abs(frame[..., 1]) for frame in frames))
    shared = np.maximum(blur * 2 / (side - 1), LEAST_SIGMA / smaller)
    mask = inside(frames[0], side) & inside(frames[1], side)
    if overlays.angles.any():
        first = rotated(first, overlays.angles, aspects)
        mask &= np.hypot(grid(side)[:, None], grid(side)) < 1.02  # the corners may be filling
    if overlays.transposed.any():
        second = np.where(overlays.transposed[:, None, None, None], second.swapaxes(2, 3), second)
    return Views(view(first, frames[0], side, shared), view(second, frames[1], side, shared), mask)


def step(overlays: Overlays, views: Views) -> tuple[Overlays, np.ndarray]:
    """Improve the overlays from grey views, and return the share of variance still unexplained."""
    contrast = views.first - views.first.mean(axis=(2, 3), keepdims=True)
    effects = [*distortions(views.first), np.ones_like(contrast), contrast]
    fit, left = regress(views.second, effects, views.mask)
    move = (fit[:, :5] / fit[:, -1:].clip(0.5, 2)).clip(-_LARGEST_STEP, _LARGEST_STEP)
    frames, angles = overlays.second_frames, overlays.angles
    frames = frames - frames[..., 1:] * move[:, :4].reshape(-1, 2, 2)
    if angles.any():  # only the search for rotated copies may rotate
        angles = angles + move[:, 4]
    moved = overlays._replace(second_frames=frames, angles=angles)
    return moved, energy(left) / (energy(contrast * views.mask) + 1)


def distortions(views: np.ndarray) -> list[np.ndarray]:
    """Return what a little of each distortion would add to the views.

    They are a shift and a stretch down, the same across, a rotation, and a blur along each axis.
    """
    side = views.shape[-1]
    slope = np.asarray(np.gradient(np.eye(side, dtype=np.float32), 2 / (side - 1), axis=0))
    down, across = slope @ views, views @ slope.T
    y, x = grid(side)[:, None], grid(side)
    rotation = across * y - down * x
    return [down, down * y, across, across * x, rotation, slope @ down, across @ slope.T]


def regress(
    target: np.ndarray, effects: list[np.ndarray], mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit `target` within `mask` as a sum of `effects`. Return their weights, and what is left."""
    basis = np.stack(effects, axis=1)
    basis *= mask[:, None].astype(np.float32)
    basis = basis.reshape(len(target), len(effects), -1)
    wanted = (target * mask).reshape(len(target), -1, 1)
    normal = basis @ basis.swapaxes(1, 2) + np.eye(len(effects))
    fit = np.linalg.solve(normal, basis @ wanted).astype(np.float32)[..., 0]
    return fit, (wanted[..., 0] - (fit[:, None] @ basis)[:, 0]).reshape(target.shape)


def energy(views: np.ndarray) -> np.ndarray:
    """Return each view's sum of squares."""
    return np.einsum("ncij,ncij->n", views, views)
