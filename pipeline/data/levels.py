"""Finds black and white for images that use little of their range, as thermal and dark ones do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitgap.data.cache import cache_folder, cache_key
from fitgap.data.decoding import Framing, decode_pixels, deep_values
from fitgap.data.deep import is_within
from fitgap.data.source import PixelRange, Source, split_role
from fitgap.files import read_json, write_json
from fitgap.settings import DataSettings

_VERSION = 1  # raise it whenever the same images would give other levels
_SAMPLE = 64  # images
_LARGEST_SIDE = 1024  # a larger image is thinned out to this
_DARK = 64  # no ordinary photo is dimmer than this at its brightest
_MOST_BRIGHT = 0.05  # the share of a dark set that may be brighter
_MOST_MARKS = 3  # at each end: values such as 0, 65535 and -9999, which measure nothing
_FEWEST_VALUES = 16  # with fewer, as in a drawing, each of them matters
_MARK_GAP = 0.1  # of the range, between a mark and the nearest other value


@dataclass(frozen=True)
class Levels:
    """How an image's values become 0 to 255.

    Attributes:
        deep_range: black and white in files of more than 8 bits. None means their whole range.
        gain: what dark 8-bit images are multiplied by.
    """

    deep_range: PixelRange | None = None
    gain: int = 1


def find_levels(source: Source, settings: DataSettings) -> Levels:
    """Return `--pixel-range`, or else what a sample of the training images shows."""
    if settings.pixel_range or source.pixel_range or not settings.stretch:
        return Levels(settings.pixel_range)
    training = [
        position
        for position, entry in enumerate(source.entries)
        if not entry.split or split_role(entry.split) == "train"
    ]
    sample = [training[at] for at in sample_of(len(training))]
    key = cache_key(_VERSION, source.identity, [source.entries[at][:3] for at in sample])
    saved = cache_folder() / f"levels-{key}.json"
    if not saved.exists():
        deep_range = _deep_range(source, sample)
        write_json(saved, Levels(deep_range, 1 if deep_range else _gain(source, sample)))
    return read_json(saved, Levels)


def sample_of(count: int) -> list[int]:
    """Return some ascending positions. At random, since a stride can miss every other class."""
    return sorted(np.random.default_rng(0).permutation(count)[:_SAMPLE].tolist())


def thinned(image: np.ndarray) -> np.ndarray:
    """Return a small float32 copy whose first two axes are the image's sides."""
    image = np.moveaxis(image, np.sort(np.argsort(image.shape)[-2:]).tolist(), (0, 1))
    down, across = (1 + (side - 1) // _LARGEST_SIDE for side in image.shape[:2])
    return image[::down, ::across].astype(np.float32)


def used_range(images: Sequence[np.ndarray]) -> PixelRange | None:
    """Return the range of `thinned` images, past padding and dead pixels, or None if blank."""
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


def _deep_range(source: Source, sample: list[int]) -> PixelRange | None:
    images, white = [], 0.0
    for position in sample:
        if (found := deep_values(source.read([position])[0])) is not None:
            images.append(thinned(found[0]))
            white = max(white, found[1])
    if not images or (ends := used_range(images)) is None:
        return None
    low, high = ends
    is_inside = all(is_within(image, white) for image in images)
    return None if is_inside and high - low >= white / 2 else ends


def _gain(source: Source, sample: list[int]) -> int:
    brightest, bright = [], 0
    for position in sample:
        pixels = decode_pixels(source.read([position])[0], Framing((64, 64), max_crop=0))
        if isinstance(pixels, str):
            continue
        if pixels.max() < _DARK:
            brightest.append(int(pixels.max()))
        elif (bright := bright + 1) > _MOST_BRIGHT * len(sample):
            return 1
    return 255 // max(brightest) if any(brightest) else 1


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
