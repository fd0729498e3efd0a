"""Finds copies that show the whole image, or its central square, in any of eight orientations."""

import numpy as np

from fitgap.data.duplicates.alignment import Overlays
from fitgap.data.duplicates.descriptions import describe, frame_terms, upended
from fitgap.data.duplicates.links import Links
from fitgap.data.duplicates.neighbours import nearest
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

_GUESSES, _LEAST_SIMILARITY = 6, 0.75
# A crop of 8% a side rescales by 1.19 and moves by 1.3. The rest allows for two such crops.
_LARGEST_RESCALE = 1.35
_LARGEST_MOVE = 3.5  # thumbnail pixels


def edit_links(thumbnails: Thumbnails) -> Links:
    """Compare each image with those of which it may be a lightly edited copy."""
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
        return describe(np.hstack([terms, upended(terms)]), brightness=0)

    found = nearest(len(thumbnails), probes, windows, _GUESSES, _LEAST_SIMILARITY)
    upside_down, transposed, frame = np.unravel_index(found.window, (2, 2, 3))
    seen = frames[found.second, frame]
    seen = np.where(transposed[:, None, None], seen[:, ::-1], seen)
    seen[upside_down == 1, 0, 1] *= -1
    seen[found.in_mirror, 1, 1] *= -1
    guesses = Overlays.upright(found.first, found.second, frames[found.first, found.probe], seen)

    def strain(overlays: Overlays) -> np.ndarray:
        """One image is a slight crop of the other, or of its central square."""
        shares = squares[overlays.second]
        shares = np.where(overlays.transposed[:, None], shares[:, ::-1], shares)
        slight = _is_slight(overlays, 1) | _is_slight(overlays, shares)
        reverse = overlays._replace(
            first_frames=overlays.second_frames, second_frames=overlays.first_frames
        )
        return np.where(slight, np.minimum(overlays.overhang(), reverse.overhang()), np.inf)

    return verify(thumbnails, guesses._replace(transposed=transposed == 1), strain)


def _is_slight(overlays: Overlays, shares: np.ndarray | float) -> np.ndarray:
    """Whether the first image is, but for a slight crop, these central shares of the second."""
    centre, half = overlays.placement()
    rescale = np.abs(np.log(half / (HALF * shares)))
    move = np.abs(centre - MIDDLE) / shares
    return ((rescale < np.log(_LARGEST_RESCALE)) & (move < _LARGEST_MOVE)).all(axis=1)
