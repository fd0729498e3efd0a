"""For each kind of copy, the frames that would show the same in it and in its original."""

from typing import NamedTuple

import numpy as np

from fitgap.data.duplicates.alignment import Overlays
from fitgap.data.duplicates.descriptions import (
    describe,
    frame_terms,
    grid_terms,
    rotated_terms,
    rotation_weights,
    upside_down,
)
from fitgap.data.duplicates.links import Links
from fitgap.data.duplicates.neighbours import Matches, nearest
from fitgap.data.duplicates.verification import verify
from fitgap.data.duplicates.views import (
    CLEAR,
    HALF,
    MIDDLE,
    Thumbnails,
    central_frames,
    content_frames,
)
from fitgap.data.parallel import in_chunks

# A crop of 8% a side rescales by 1.19 and moves by 1.3. The rest allows for two such crops.
_LARGEST_RESCALE = 1.35
_LARGEST_MOVE = 3.5  # thumbnail pixels
# Two copies that were each rotated by 20 degrees can be 40 apart. Alignment finds the last 4.
_ANGLES = np.radians(np.linspace(-36, 36, 10, dtype=np.float32))
# A disc of this share of the short side is clear of the corners that 20 degrees add at 4:3.
_DISC = 0.7
# A canvas that grows to hold the corners shrinks the picture: to 0.62 at 2:1.
_ZOOMS = 0.92 ** np.arange(7, dtype=np.float32)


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


def edit_links(thumbnails: Thumbnails) -> Links:
    """Measure likely copies of a whole image or its central square, in any of 8 orientations."""
    everything = np.arange(len(thumbnails))
    squares = thumbnails.square_shares
    # A frame around the detail follows a slight crop, but JPEG's ripples on a backdrop move it.
    detail = in_chunks(lambda some: content_frames(thumbnails.pixels[some]), everything)
    fixed = central_frames(CLEAR * np.stack([np.ones_like(squares), squares], axis=1))
    frames = np.concatenate([np.concatenate(list(detail))[:, None], fixed], axis=1)

    def probes(some: np.ndarray) -> np.ndarray:
        return describe(frame_terms(thumbnails.pixels[some], frames[some, :2]), brightness=0)

    def windows(some: np.ndarray) -> np.ndarray:
        terms = frame_terms(thumbnails.pixels[some], frames[some])
        terms = np.hstack([terms, terms.swapaxes(-1, -2)])
        return describe(np.hstack([terms, upside_down(terms)]), brightness=0)

    found = nearest(len(thumbnails), probes, windows, keep=6, least_cosine=0.75)
    inverted, transposed, frame = np.unravel_index(found.window, (2, 2, 3))
    seen = frames[found.second, frame]
    seen = np.where(transposed[:, None, None], seen[:, ::-1], seen)
    seen[inverted == 1, 0, 1] *= -1
    guesses = _guesses(found, frames[found.first, found.probe], seen)

    def implausibility(overlays: Overlays) -> np.ndarray:
        """One image is a slight crop of the other, or of its central square."""
        shares = squares[overlays.second]
        shares = np.where(overlays.transposed[:, None], shares[:, ::-1], shares)
        slight = _is_slight(overlays, 1) | _is_slight(overlays, shares)
        reverse = overlays._replace(
            first_frames=overlays.second_frames, second_frames=overlays.first_frames
        )
        return np.where(slight, np.minimum(overlays.overhang(), reverse.overhang()), np.inf)

    return verify(thumbnails, guesses._replace(transposed=transposed == 1), implausibility)


def rotation_links(thumbnails: Thumbnails) -> Links:
    """Measure likely copies that were rotated about their centre, perhaps on a larger canvas."""
    squares = thumbnails.square_shares
    frames = central_frames(_DISC * _ZOOMS[:, None] * squares[:, None])
    weights = rotation_weights(_DISC, _ANGLES)

    def probes(some: np.ndarray) -> np.ndarray:
        terms = rotated_terms(thumbnails.pixels[some], squares[some], weights)
        return describe(terms, brightness=0.5)

    def windows(some: np.ndarray) -> np.ndarray:
        return describe(frame_terms(thumbnails.pixels[some], frames[some]), brightness=0.5)

    found = nearest(len(thumbnails), probes, windows, keep=8, least_cosine=0.8)
    guesses = _guesses(found, frames[found.first, 0], frames[found.second, found.window])

    def implausibility(overlays: Overlays) -> np.ndarray:
        """A rotation neither moves the centre nor stretches."""
        centre, half = overlays.second_frames[..., 0], np.abs(overlays.second_frames[..., 1])
        stretch = np.diff(np.log(half / squares[overlays.second]))
        return np.square(np.hstack([(centre - MIDDLE) / half, stretch])).sum(axis=1)

    return verify(thumbnails, guesses._replace(angles=_ANGLES[found.probe]), implausibility)


def crop_links(thumbnails: Thumbnails, lattice: Lattice) -> Links:
    """Measure likely copies that were cut from anywhere in an image, down to half of each side.

    Thumbnails are squeezed square, so a crop fills a rectangle of its original's. The windows are
    squares of every size and place. The probes are the middle of the crop, cut to every shape that
    could be one of those squares.
    """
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

    # Of the matches between planted crops and their product shots, 98% are above 0.79.
    found = nearest(len(thumbnails), probes, windows, keep=lattice.guesses, least_cosine=0.78)
    seen = window_frames[found.window]
    seen[..., 1] /= shapes[found.probe]  # all of the crop must match, not only the probe
    whole = central_frames(np.full((len(seen), 2), CLEAR))
    return verify(thumbnails, _guesses(found, whole, seen), Overlays.overhang)


def _guesses(found: Matches, probe_frames: np.ndarray, window_frames: np.ndarray) -> Overlays:
    """Overlay each match with no rotation. A window that matched in a mirror reads backwards."""
    seen = window_frames.copy()
    seen[found.in_mirror, 1, 1] *= -1
    angles, transposed = np.zeros(len(found.first), np.float32), np.zeros(len(found.first), bool)
    return Overlays(found.first, found.second, probe_frames, seen, angles, transposed)


def _is_slight(overlays: Overlays, shares: np.ndarray | float) -> np.ndarray:
    """Whether the first image is, but for a slight crop, these central shares of the second."""
    centre, half = overlays.placement()
    rescale = np.abs(np.log(half / (HALF * shares)))
    move = np.abs(centre - MIDDLE) / shares
    return ((rescale < np.log(_LARGEST_RESCALE)) & (move < _LARGEST_MOVE)).all(axis=1)


def _spans(share: float, count: int) -> np.ndarray:
    reach = HALF * (1 - share) * (1 - 0.5 / count)
    centres = MIDDLE + np.linspace(-reach, reach, count)
    return np.stack([centres, np.full(count, HALF * CLEAR * share)], axis=1).astype(np.float32)
