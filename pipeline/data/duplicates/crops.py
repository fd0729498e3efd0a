"""Finds copies that were cut from anywhere in an image, down to half of each side.

Thumbnails are squeezed square, so a crop fills a rectangle of its original's. The windows are
squares of every size and place. The probes are the middle of the crop, cut to every shape that
could be one of those squares.
"""

from typing import NamedTuple

import numpy as np

from fitgap.data.duplicates.alignment import Overlays
from fitgap.data.duplicates.descriptions import describe, frame_terms, grid_terms
from fitgap.data.duplicates.links import Links
from fitgap.data.duplicates.neighbours import nearest
from fitgap.data.duplicates.verification import verify
from fitgap.data.duplicates.views import CLEAR, HALF, MIDDLE, Thumbnails, central_frames


class Lattice(NamedTuple):
    """How closely crops are searched for.

    Attributes:
        places: for each size of window, as a share of the side, how many fit along that side.
        shapes: the short side of each oblong probe, as a share of the long one.
        guesses: how many matches of each image are verified.
    """

    places: dict[float, int]
    shapes: tuple[float, ...]
    guesses: int


# Of crops to half the area, both find 99% among photos. Among handwritten digits a coarse lattice
# finds under 75%, because a window that is a pixel off is no closer than other digits are.
COARSE = Lattice({0.51: 10, 0.59: 7, 0.68: 5, 0.79: 3, 0.92: 2}, (0.83, 0.68, 0.55), 10)
FINE = Lattice(
    {0.5: 15, 0.55: 13, 0.61: 11, 0.68: 9, 0.75: 7, 0.83: 5, 0.92: 3}, (0.88, 0.77, 0.67, 0.57), 30
)
# Of the matches between planted crops and their product shots, 98% are above 0.79.
_LEAST_SIMILARITY = 0.78


def crop_links(thumbnails: Thumbnails, lattice: Lattice) -> Links:
    """Compare each image with the parts of others from which it may have been cut."""
    spans = [_spans(share, count) for share, count in lattice.places.items()]
    window_frames = np.array([(row, column) for size in spans for row in size for column in size])
    oblongs = [shape for share in lattice.shapes for shape in ((1, share), (share, 1))]
    shapes = np.array([(1, 1), *oblongs], np.float32)

    def probes(some: np.ndarray) -> np.ndarray:
        terms = frame_terms(thumbnails.pixels[some], central_frames(CLEAR * shapes))
        return describe(terms, brightness=1)

    def windows(some: np.ndarray) -> np.ndarray:
        terms = grid_terms(thumbnails.pixels[some], spans)
        return np.concatenate([describe(size, brightness=1) for size in terms], axis=1)

    found = nearest(len(thumbnails), probes, windows, lattice.guesses, _LEAST_SIMILARITY)
    seen = window_frames[found.window]
    seen[..., 1] /= shapes[found.probe]  # all of the crop must match, not only the probe
    seen[found.in_mirror, 1, 1] *= -1
    whole = central_frames(np.full((len(seen), 2), CLEAR))
    guesses = Overlays.upright(found.first, found.second, whole, seen)
    return verify(thumbnails, guesses, strain=Overlays.overhang)


def _spans(share: float, count: int) -> np.ndarray:
    reach = HALF * (1 - share) * (1 - 0.5 / count)
    centres = MIDDLE + np.linspace(-reach, reach, count)
    return np.stack([centres, np.full(count, HALF * CLEAR * share)], axis=1).astype(np.float32)
