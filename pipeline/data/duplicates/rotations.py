"""Finds copies that were turned about their centre, perhaps on a larger canvas."""

import numpy as np

from fitgap.data.duplicates.alignment import Overlays
from fitgap.data.duplicates.descriptions import (
    describe,
    frame_terms,
    turned_terms,
    turning_weights,
)
from fitgap.data.duplicates.links import Links
from fitgap.data.duplicates.neighbours import nearest
from fitgap.data.duplicates.verification import verify
from fitgap.data.duplicates.views import MIDDLE, Thumbnails, central_frames

# Two copies that were each turned by 20 degrees can be 40 apart. Alignment finds the last 4.
_ANGLES = np.radians(np.linspace(-36, 36, 10, dtype=np.float32))
# A disc of this share of the short side is clear of the corners that 20 degrees add at 4:3.
_SHARE = 0.7
# A canvas that grows to hold the corners shrinks the picture: to 0.62 at 2:1.
_ZOOMS = 0.92 ** np.arange(7, dtype=np.float32)
_GUESSES, _LEAST_SIMILARITY = 8, 0.8


def rotation_links(thumbnails: Thumbnails) -> Links:
    """Compare the middle of each image, at every angle, with the middles of the others."""
    squares = thumbnails.square_shares
    frames = central_frames(_SHARE * _ZOOMS[:, None] * squares[:, None])
    turning = turning_weights(_SHARE, _ANGLES)

    def probes(some: np.ndarray) -> np.ndarray:
        terms = turned_terms(thumbnails.pixels[some], squares[some], turning)
        return describe(terms, brightness=0.5)

    def windows(some: np.ndarray) -> np.ndarray:
        return describe(frame_terms(thumbnails.pixels[some], frames[some]), brightness=0.5)

    found = nearest(len(thumbnails), probes, windows, _GUESSES, _LEAST_SIMILARITY)
    seen = frames[found.second, found.window]
    seen[found.in_mirror, 1, 1] *= -1
    guesses = Overlays.upright(found.first, found.second, frames[found.first, 0], seen)

    def strain(overlays: Overlays) -> np.ndarray:
        """A turn neither moves the centre nor stretches."""
        centre, half = overlays.second_frames[..., 0], np.abs(overlays.second_frames[..., 1])
        stretch = np.diff(np.log(half / squares[overlays.second]))
        return np.square(np.hstack([(centre - MIDDLE) / half, stretch])).sum(axis=1)

    return verify(thumbnails, guesses._replace(angles=_ANGLES[found.probe]), strain)
