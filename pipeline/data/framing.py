"""Chooses the shape that images are brought to, and says how much of them that cuts away."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fitgap.data.decoding import Shape, stored_shape
from fitgap.data.source import Source
from fitgap.settings import DataSettings

USUAL_SIDE, LARGEST_OWN_SIDE = 64, 128

_SAMPLE, _MOST_UNLIKE = 200, 0.05
_ALIKE = 1.25  # proportions within this factor of the usual ones are the same shape
_SHORTEST_SIDE, _LONGEST_SIDE = 16, 1024


def choose_shape(source: Source, settings: DataSettings, usual_side: int) -> Shape:
    """Return `--size`, or the images' own small shape, or their long one, or the usual square."""
    if settings.shape:
        return settings.shape
    square, count = (usual_side, usual_side), len(source.entries)
    sample, shapes, ordinary = range(0, count, max(1, count // _SAMPLE)), [], 0
    for position in sample:
        if shape := stored_shape(source.read([position])[0]):
            shapes.append(shape)
            ordinary += max(shape) > LARGEST_OWN_SIDE and not _is_long(shape, settings.max_crop)
        if ordinary > _MOST_UNLIKE * len(sample):
            return square
    if not shapes:
        return square
    commonest = max(dict.fromkeys(shapes), key=shapes.count)
    is_shared = shapes.count(commonest) >= (1 - _MOST_UNLIKE) * len(shapes)
    if is_shared and max(commonest) <= LARGEST_OWN_SIDE:
        return commonest
    return _long_shape(shapes, usual_side, settings.max_crop) or square


def cut_shares(sizes: Sequence[Shape], shape: Shape, max_crop: float) -> np.ndarray:
    """Return the share of each image that would be cut away to fill `shape` without squeezing."""
    heights, widths = np.array(sizes, float).reshape(-1, 2).T
    mismatch = widths / heights / (shape[1] / shape[0])
    return np.minimum(1 - np.minimum(mismatch, 1 / mismatch), max_crop)


def describe_framing(sizes: Sequence[Shape], shape: Shape, max_crop: float) -> Iterator[str]:
    """Say how much of the images is cut away and how many are squeezed, unless next to none."""
    cut = cut_shares(sizes, shape, max_crop)
    if cut.max(initial=0) >= 0.005:
        yield f"{cut.mean():.0%} of an image is cut away on average, and {cut.max():.0%} at most"
    if squeezed := int((cut_shares(sizes, shape, 1) > max_crop + 0.005).sum()):
        yield f"{squeezed:,} {'image is' if squeezed == 1 else 'images are'} squeezed to fit"


def _is_long(shape: Shape, max_crop: float) -> bool:
    """Whether a square would take half of it or more. Nothing is, if any amount may be cut."""
    return max_crop < 1 and max(shape) >= 2 * min(shape)


def _long_shape(shapes: list[Shape], usual_side: int, max_crop: float) -> Shape | None:
    """The images' shared proportions, on as many pixels as the usual square has."""
    proportions = np.array([width / height for height, width in shapes])
    usual = float(np.median(proportions))
    unlike = np.mean(np.abs(np.log(proportions / usual)) > math.log(_ALIKE))
    length = max(usual, 1 / usual)
    if unlike > _MOST_UNLIKE or length < 2 or max_crop == 1:
        return None
    short = max(_SHORTEST_SIDE, round(usual_side / math.sqrt(length)))
    long = min(_LONGEST_SIDE, round(short * length))
    return (short, long) if usual > 1 else (long, short)
