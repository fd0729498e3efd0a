"""What the numbers in an array mean: its axes, its range of brightness, its labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fitgap.data.levels import sample_of, thinned, used_range
from fitgap.data.source import PixelRange
from fitgap.errors import FitgapError

_CHANNEL_COUNTS = (1, 3, 4)
_VALUES_PER_PASS = 2**24
_LEAST_USED = 0.25  # of a usual range, for it to be kept
# Black, white, and how bright the data must get for that range to be believed.
_USUAL_RANGES = [(0, 1, 0), (-1, 1, 0.5), (0, 255, 32), (0, 65535, 16384)]


def is_channels_first(name: str, array: Any, chosen: str | None) -> bool:
    """Check that `array` is a stack of images, and say where its colour axis is."""
    shape = array.shape
    if array.dtype.kind not in "biuf" or len(shape) not in (3, 4) or 0 in shape[1:]:
        raise FitgapError(
            f"{name} is {array.dtype} of shape {shape}. Images must be numbers of shape "
            "[n, height, width], [n, height, width, channels] or [n, channels, height, width]."
        )
    if len(shape) == 3:
        return False
    axes = {"first": shape[1], "last": shape[3]}
    possible = [end for end in axes if axes[end] in _CHANNEL_COUNTS and chosen in (None, end)]
    if not possible:
        where = f"its {chosen}" if chosen else "its first or last"
        raise FitgapError(f"{name} has shape {shape}: {where} image axis must be 1, 3 or 4 long.")
    if len(possible) > 1:
        raise FitgapError(
            f"{name} has shape {shape}, so either end of an image could be its colour axis. "
            "Say which with --channels first or --channels last."
        )
    return possible == ["first"]


def pixel_range(arrays: Mapping[str, Any], known: PixelRange | None) -> PixelRange:
    """Return the values of black and white, which all the arrays must share.

    Args:
        known: a range that is believed however little of it the data fills.
    """
    ranges = {name: _own_range(name, array, known) for name, array in arrays.items() if len(array)}
    if len(set(ranges.values())) > 1:
        found = ", ".join(f"{name} is {low} to {high}" for name, (low, high) in ranges.items())
        raise FitgapError(f"The arrays are scaled differently: {found}. Save them on one scale.")
    return next(iter(ranges.values()), (0, 255))


def stretched_range(training: Sequence[Any]) -> PixelRange | None:
    """Return the training arrays' own ends if they are deep, and use little of any usual range."""
    deep = [array for array in training if len(array) and array.dtype != np.uint8]
    ends = np.array([_ends(array) for array in deep]).reshape(-1, 2)
    if not deep or not np.isfinite(ends).all() or not ends.min() < ends.max():
        return None
    used = used_range([thinned(array[row]) for array in deep for row in sample_of(len(array))])
    if used and (usual := _usual_range(ends.min(), ends.max(), deep[0].dtype, None)):
        is_narrow = used[1] - used[0] < _LEAST_USED * (usual[1] - usual[0])
        return used if is_narrow else None
    return used if deep[0].dtype.kind in "iu" else None


def is_usual(ends: PixelRange) -> bool:
    """Say whether black and white are a standard pair, such as 0 and 255."""
    return tuple(ends) in [(black, white) for black, white, _ in _USUAL_RANGES]


def _own_range(name: str, array: Any, known: PixelRange | None) -> PixelRange:
    if array.dtype == np.uint8:
        return 0, 255
    low, high = _ends(array)
    if not np.isfinite([low, high]).all():
        raise FitgapError(f"{name} holds NaN or infinite pixels.")
    if known and not is_usual(known):
        return known  # it came from the training images, which these may well pass
    if usual := _usual_range(low, high, array.dtype, known):
        return usual
    raise FitgapError(
        f"{name} runs from {low:g} to {high:g}, which is no usual range of brightness. "
        f"Give the values of black and white, for example --pixel-range={low:g},{high:g}"
    )


def _ends(array: Any) -> tuple[float, float]:
    step = max(1, _VALUES_PER_PASS * len(array) // array.size)
    blocks = (array[start : start + step] for start in range(0, len(array), step))
    ends = np.array([(block.min(), block.max()) for block in blocks], float)
    return ends.min(), ends.max()


def _usual_range(
    low: float, high: float, dtype: Any, known: PixelRange | None
) -> PixelRange | None:
    candidates = [(*known, -np.inf), *_USUAL_RANGES] if known else [*_USUAL_RANGES]
    if dtype != np.uint16:  # floats of 0 to 1 are not taken for very dark ones of 0 to 255
        candidates.sort(key=lambda candidate: candidate[1])
    for black, white, brightest in candidates:
        slack = 0.01 * (white - black)
        if black - slack <= low and brightest <= high <= white + slack:
            return black, white
    return None


def to_uint8(images: np.ndarray, channels_first: bool, ends: Sequence[float]) -> np.ndarray:
    """Scale images to uint8, of shape `[n, h, w]` if grey and else `[n, h, w, 3 or 4]`."""
    if channels_first:
        images = np.moveaxis(images, 1, -1)
    if images.ndim == 4 and images.shape[-1] == 1:
        images = images[..., 0]
    black, white = ends
    if images.dtype != np.uint8 or (black, white) != (0, 255):
        scaled = (images.astype(np.float32) - black) * (255 / (white - black))
        if np.isnan(scaled).any():
            raise FitgapError("The images hold NaN pixels.")
        images = scaled.round().clip(0, 255)
    return np.ascontiguousarray(images, np.uint8)


def as_text(array: Any) -> list[str]:
    """Return an array's values as a flat list of strings."""
    values = np.ravel(array[()]).tolist()
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]


def read_labels(name: str, array: Any, count: int, class_names: Sequence[str]) -> list[str]:
    """Return a class name for each image, from names, numbers or one-hot rows."""
    labels = np.asarray(array[()])
    if labels.ndim == 2 and labels.shape[0] == count and labels.shape[1] > 1:
        if labels.dtype.kind not in "biuf" or not _is_one_hot(labels):
            raise FitgapError(f"{name} is not one-hot: each image needs exactly one class.")
        labels = labels.argmax(axis=1)
    if labels.size != count or labels.squeeze().ndim > 1:
        raise FitgapError(
            f"The labels do not match the images: {name} has shape {labels.shape}, "
            f"and there are {count:,} images."
        )
    if labels.dtype.kind not in "biuf":
        return as_text(labels)
    numbers = labels.ravel().astype(float)
    if (odd := numbers[~np.isfinite(numbers) | (numbers != numbers.round())]).size:
        raise FitgapError(f"{name} holds {odd[0]:g}. Labels must be whole numbers or names.")
    texts = [str(int(number)) for number in numbers]
    if not class_names or set(texts) <= set(class_names):
        return texts
    if (odd := numbers[(numbers < 0) | (numbers >= len(class_names))]).size:
        raise FitgapError(
            f"{name} holds the label {odd[0]:g}, but its {len(class_names)} class names "
            f"are numbered 0 to {len(class_names) - 1}."
        )
    return [class_names[int(number)] for number in numbers]


def _is_one_hot(rows: np.ndarray) -> bool:
    return bool(np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all())
