"""Tests guesses: aligns them in a few ever stricter steps, and compares those that are left."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fitgap.data.duplicates.alignment import (
    Overlays,
    Views,
    distortions,
    energy,
    overlay,
    regress,
    step,
)
from fitgap.data.duplicates.links import LAXEST, Links, ranks
from fitgap.data.duplicates.views import LUMA, Thumbnails, colour_planes, grey_planes
from fitgap.data.parallel import in_chunks
from fitgap.progress import progress_bar

# How far overlays are from any that the edit in question could give: 0, up to infinity.
Implausibility = Callable[[Overlays], np.ndarray]


class _Step(NamedTuple):
    """One step of alignment, on views of this `side`, and which guesses go on from it.

    Attributes:
        limit: the share of variance that may be left unexplained.
        per_pair: an image that is nearly symmetric needs a second guess, for its mirror image.
    """

    side: int
    limit: float
    per_pair: int
    per_image: int


# With three steps, 5% of rotated product shots were missed; with these four, 1%.
_STEPS = (_Step(10, 0.35, 2, 8), _Step(12, 0.15, 2, 6), _Step(14, 0.1, 1, 3), _Step(18, 0.1, 1, 3))
_FINAL_SIDE = 24
_IMAGES_PER_CHUNK = 64
# This bounds the time. Of 100,000 photos, about 11,000 guesses get as far as the comparison. Of
# as many product shots most would, since their outlines match.
_MOST_FAILURES = 36_000

_LARGEST_GAIN, _LARGEST_OFFSET = 1.3, 20
_BLOWN_OUT = 250
# JPEG keeps colour far less well than brightness.
_COLOUR_WEIGHT = 0.03
# Rounding to whole grey levels leaves this much, so that two blanks prove nothing.
_NOISE = 0.05


def verify(thumbnails: Thumbnails, guesses: Overlays, implausibility: Implausibility) -> Links:
    """Measure the best of each image's guesses, in their order, until too many have failed."""
    bounds = np.flatnonzero(np.diff(guesses.first, prepend=-1, append=-1))

    def verify_some(images: np.ndarray) -> Links:
        rows = np.arange(bounds[images[0]], bounds[images[-1] + 1])
        overlays = _align(thumbnails, guesses.select(rows), implausibility)
        if not len(overlays.first):
            return Links.join([])
        first, second = (colour_planes(thumbnails.pixels[side]) for side in overlays[:2])
        aspects = thumbnails.aspects[overlays.first]
        views = overlay(first, second, overlays, aspects, _FINAL_SIDE, blur=0.4)
        return Links(overlays.first, overlays.second, _difference(views), implausibility(overlays))

    measured, failures = [], 0
    with progress_bar("Finding copies", len(bounds[1:])) as advance:
        for links in in_chunks(verify_some, np.arange(len(bounds) - 1), _IMAGES_PER_CHUNK):
            advance(_IMAGES_PER_CHUNK)
            measured.append(links)
            failures += int((links.difference > LAXEST).sum())
            if failures > _MOST_FAILURES:
                break
    return Links.join(measured)


def _align(thumbnails: Thumbnails, overlays: Overlays, implausibility: Implausibility) -> Overlays:
    first, second = (grey_planes(thumbnails.pixels[side]) for side in overlays[:2])
    for side, limit, per_pair, per_image in _STEPS:
        aspects = thumbnails.aspects[overlays.first]
        views = overlay(first, second, overlays, aspects, side, blur=0.6)
        overlays, unexplained = step(overlays, views)
        cost = unexplained + implausibility(overlays)
        pair = overlays.first * len(thumbnails) + overlays.second
        likely = (unexplained < limit) & np.isfinite(cost) & (ranks(pair, cost) < per_pair)
        kept = np.flatnonzero(likely)
        kept = kept[ranks(overlays.first[kept], cost[kept]) < per_image]
        overlays, first, second = overlays.select(kept), first[kept], second[kept]
        if not len(kept):
            break
    return overlays


def _difference(views: Views) -> np.ndarray:
    """The error between colour views, as a share of the energy of their edges.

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
