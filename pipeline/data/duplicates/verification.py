"""Tests guesses: aligns them in a few ever stricter steps, and compares those that are left."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fitgap.data.duplicates.alignment import Overlays, overlay, step
from fitgap.data.duplicates.comparison import difference
from fitgap.data.duplicates.links import LAXEST, Links, ranks
from fitgap.data.duplicates.views import Thumbnails, colour_planes, grey_planes
from fitgap.data.parallel import in_chunks
from fitgap.progress import progress_bar

# How far overlays are from any that the edit in question could give: 0, up to infinity.
Strain = Callable[[Overlays], np.ndarray]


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


# With three steps, 5% of turned product shots were missed; with these four, 1%.
_STEPS = (_Step(10, 0.35, 2, 8), _Step(12, 0.15, 2, 6), _Step(14, 0.1, 1, 3), _Step(18, 0.1, 1, 3))
_FINAL_SIDE = 24
_IMAGES_PER_CHUNK = 64
# This bounds the time. Of 100,000 photos, about 11,000 guesses get as far as the comparison. Of
# as many product shots most would, since their outlines match.
_MOST_FAILURES = 36_000


def verify(thumbnails: Thumbnails, guesses: Overlays, strain: Strain) -> Links:
    """Measure the best of each image's guesses, in their order, until too many have failed."""
    bounds = np.flatnonzero(np.diff(guesses.first, prepend=-1, append=-1))

    def verify_some(images: np.ndarray) -> Links:
        rows = np.arange(bounds[images[0]], bounds[images[-1] + 1])
        overlays = _align(thumbnails, guesses.select(rows), strain)
        if not len(overlays.first):
            return Links.join([])
        first, second = (colour_planes(thumbnails.pixels[side]) for side in overlays[:2])
        aspects = thumbnails.aspects[overlays.first]
        views = overlay(first, second, overlays, aspects, _FINAL_SIDE, blur=0.4)
        return Links(overlays.first, overlays.second, difference(views), strain(overlays))

    measured, failures = [], 0
    with progress_bar("Finding copies", len(bounds[1:])) as advance:
        for links in in_chunks(verify_some, np.arange(len(bounds) - 1), _IMAGES_PER_CHUNK):
            advance(_IMAGES_PER_CHUNK)
            measured.append(links)
            failures += int((links.difference > LAXEST).sum())
            if failures > _MOST_FAILURES:
                break
    return Links.join(measured)


def _align(thumbnails: Thumbnails, overlays: Overlays, strain: Strain) -> Overlays:
    first, second = (grey_planes(thumbnails.pixels[side]) for side in overlays[:2])
    for side, limit, per_pair, per_image in _STEPS:
        aspects = thumbnails.aspects[overlays.first]
        views = overlay(first, second, overlays, aspects, side, blur=0.6)
        overlays, unexplained = step(overlays, views)
        cost = unexplained + strain(overlays)
        pair = overlays.first * len(thumbnails) + overlays.second
        likely = (unexplained < limit) & np.isfinite(cost) & (ranks(pair, cost) < per_pair)
        kept = np.flatnonzero(likely)
        kept = kept[ranks(overlays.first[kept], cost[kept]) < per_image]
        overlays, first, second = overlays.select(kept), first[kept], second[kept]
        if not len(kept):
            break
    return overlays
