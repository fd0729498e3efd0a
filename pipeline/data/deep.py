"""Reads images of more than 8 bits, and brings them to 8."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import ExifTags, Image

_TAGS = ExifTags.Base
_SEPARATE_PLANES, _ALPHAS = 2, {1, 2}  # values of TIFF's PlanarConfiguration and ExtraSamples


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def is_deep_colour(image: Image.Image) -> bool:
    """Say whether a file that is open, but not yet loaded, has 16 bits for each colour."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PNG":
        return any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
    return 16 in _tiff_tag(image, _TAGS.BitsPerSample, ())


def pillow_misreads(image: Image.Image) -> bool:
    """Say whether a deep colour image is a TIFF of separate planes, or with a band of data."""
    is_planar = _tiff_tag(image, _TAGS.PlanarConfiguration, 1) == _SEPARATE_PLANES
    return is_planar or (image.mode == "RGBA" and not _has_alpha(image))


def colour_values(content: Any) -> np.ndarray:
    """Return uint16 RGB or RGBA. Pillow would drop the lower 8 bits."""
    import imagecodecs  # slow to import, and seldom needed

    values = np.asarray(imagecodecs.imread(content, ["png", "tiff"]))
    if values.shape[2] > 4:  # a TIFF of one plane for each colour
        values = np.moveaxis(values, 0, 2)
    return values[..., [0, 0, 0, 1]] if values.shape[2] == 2 else values


def scale_colour(opened: Image.Image, content: Any, ends: Sequence[float] | None) -> Image.Image:
    """Return a deep colour image in 8 bits, with `ends` as black and white."""
    values = colour_values(content)
    colour = _to_bytes(values[..., :3], ends or (0, 65535))
    alpha = (values[..., 3:] >> 8).astype(np.uint8)
    image = Image.fromarray(np.dstack([colour, alpha]) if _has_alpha(opened) else colour)
    image.getexif()[_TAGS.Orientation] = opened.getexif().get(_TAGS.Orientation, 1)
    return image


def scale_grey(image: Image.Image, ends: Sequence[float] | None) -> Image.Image:
    """Return a deep grey image in 8 bits, with `ends` as black and white. Pillow would clip it."""
    values = np.asarray(image, np.float32)
    black, white = ends or (0, usual_white(image, values))
    if not ends and not is_within(values, white):
        low, high = np.nanmin(values), np.nanmax(values)
        raise ValueError(f"it runs from {low:g} to {high:g}: give --pixel-range")
    opaque = np.where(values == image.info.get("transparency", np.nan), white, values)
    return Image.fromarray(_to_bytes(opaque, (black, white)))


def usual_white(image: Image.Image, values: np.ndarray) -> float:
    """Return the value that is white by convention: 65535 for integers, 1 or 255 for floats."""
    return 65535 if image.mode != "F" else 1 if np.nanmax(values) <= 1.01 else 255


def is_within(values: np.ndarray, white: float) -> bool:
    """Say whether the values lie between 0 and `white`, give or take a hundredth."""
    return bool(-0.01 * white <= np.nanmin(values) and np.nanmax(values) <= 1.01 * white)


def _has_alpha(image: Image.Image) -> bool:
    extra = _tiff_tag(image, _TAGS.ExtraSamples, ())
    return image.has_transparency_data and (image.format != "TIFF" or bool(_ALPHAS & set(extra)))


def _tiff_tag(image: Image.Image, tag: int, default: Any) -> Any:
    return getattr(image, "tag_v2", {}).get(tag, default)


def _to_bytes(values: np.ndarray, ends: Sequence[float]) -> np.ndarray:
    black, white = ends
    scaled = (values.astype(np.float32) - black) * (255 / (white - black))
    return np.nan_to_num(scaled).round().clip(0, 255).astype(np.uint8)
