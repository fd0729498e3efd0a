"""Finds black and white in images of more than 8 bits, past any padding, dead pixels or marks."""

from collections.abc import Sequence

import numpy as np

from fitgap.data.source import PixelRange

SAMPLE = 64  # images
LARGEST_SIDE = 1024  # a larger image is thinned out to this

_MOST_MARKS = 3  # at each end: values such as 0, 65535 and -9999, which measure nothing
_FEWEST_VALUES = 16  # with fewer, as in a drawing, each of them matters
_MARK_GAP = 0.1  # of the range, between a mark and the nearest other value


def sample_of(count: int) -> list[int]:
    """Return some ascending positions. At random, since a stride can miss every other class."""
    return sorted(np.random.default_rng(0).permutation(count)[:SAMPLE].tolist())


def thinned(image: np.ndarray) -> np.ndarray:
    """Return a small float32 copy whose first two axes are the image's sides."""
    image = np.moveaxis(image, np.sort(np.argsort(image.shape)[-2:]).tolist(), (0, 1))
    down, across = (1 + (side - 1) // LARGEST_SIDE for side in image.shape[:2])
    return image[::down, ::across].astype(np.float32)


def used_range(images: Sequence[np.ndarray]) -> PixelRange | None:
    """Return the range that `thinned` images really use, or None if they are blank."""
    values = np.unique(np.concatenate([np.unique(image[np.isfinite(image)]) for image in images]))
    if len(values) < 2:
        return None
    low, high = _without_marks(values)
    spans = np.array([_without_lone_pixels(image, low, high) for image in images])
    inner_low, inner_high = spans[:, 0].min(), spans[:, 1].max()
    if (span := inner_high - inner_low) > 0:
        low = inner_low if low < inner_low - span else low
        high = inner_high if high > inner_high + span else high
    return float(low), float(high)


def _without_marks(values: np.ndarray) -> tuple[float, float]:
    """`values` are distinct and ascending."""
    if len(values) < _FEWEST_VALUES:
        return values[0], values[-1]
    is_gap = np.diff(values) > _MARK_GAP * (values[-1 - _MOST_MARKS] - values[_MOST_MARKS])
    marks_below, marks_above = (
        np.flatnonzero(gaps[:_MOST_MARKS]).max(initial=-1) + 1 for gaps in (is_gap, is_gap[::-1])
    )
    return values[marks_below], values[-1 - marks_above]


def _without_lone_pixels(image: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """The lowest and the highest value that a whole block of 2 x 2 pixels reaches."""
    blocks = np.stack([image[1:, 1:], image[1:, :-1], image[:-1, 1:], image[:-1, :-1]])
    darkest, brightest = blocks.min(axis=0), blocks.max(axis=0)
    is_measured = (darkest >= low) & (brightest <= high)
    return brightest[is_measured].min(initial=high), darkest[is_measured].max(initial=low)
