"""One image, in whatever form it came, to upright RGB pixels of the size wanted."""

import hashlib
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from fitgap.data.source import Raw

pillow_heif.register_heif_opener()

# Named, because some of Pillow's other readers start outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "PPM", "HEIF", "AVIF", "JPEG2000")
IMAGE_SUFFIXES = frozenset(
    suffix for suffix, name in Image.registered_extensions().items() if name in (*FORMATS, "MPO")
)
THUMBNAIL_SIDE = 32
REDUCING_GAP = (
    3  # blocks of pixels are averaged first, until the image is this many times too large
)

Shape = tuple[int, int]


class Decoded(NamedTuple):
    """All that is kept of one image.

    Attributes:
        pixels: the centre of the image, as RGB bytes in the shape asked for.
        thumbnail: all of the image squeezed into a small square, for finding duplicates.
        size: the image's own height and width.
        digest: identifies its content, whatever it is called.
    """

    pixels: bytes
    thumbnail: bytes
    size: Shape
    digest: str


def decode(raw: Raw, shape: Shape, deep_range: Sequence[float] | None = None) -> Decoded | str:
    """The decoded image, or the reason why there is none.

    Args:
        deep_range: the values of black and white in grey images of more than 8 bits.
    """
    try:
        content = _content(raw)
        image, size = _upright(content, shape, deep_range)
        pixels = _shrink(image, shape, _centre_box(image, shape))
        thumbnail = _shrink(image, (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    except Exception as error:
        return _reason(error)
    return Decoded(pixels, thumbnail, size, digest_of(content))


def digest_of(raw: Raw) -> str:
    """Return what identifies a readable image's content, whatever it is called."""
    content = _content(raw)
    return hashlib.sha256(content if isinstance(content, bytes) else content.tobytes()).hexdigest()[
        :32
    ]


def decode_pixels(
    raw: Raw, shape: Shape, deep_range: Sequence[float] | None = None
) -> np.ndarray | str:
    """Only the pixels of `decode`."""
    try:
        image, _ = _upright(raw, shape, deep_range)
        pixels = _shrink(image, shape, _centre_box(image, shape))
    except Exception as error:
        return _reason(error)
    return np.frombuffer(pixels, np.uint8).reshape(*shape, 3)


@contextmanager
def ignoring_warnings() -> Iterator[None]:
    """Pillow warns of odd metadata, and of images that are large but allowed."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        yield


def stored_shape(raw: Raw) -> Shape | None:
    """Height and width from the header alone, or None if it cannot be read."""
    try:
        with Image.open(raw, formats=FORMATS) if isinstance(raw, Path) else _open(raw) as image:
            return image.height, image.width
    except Exception:  # `decode` reports it
        return None


def _reason(error: Exception) -> str:
    """Pillow's readers raise many kinds on a damaged file."""
    if isinstance(error, UnidentifiedImageError):
        return "not an image"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def least_decoded_side(shape: Shape) -> int:
    """Return how small a JPEG's sides may get while it is decoded."""
    return max(*shape, 64)


def _upright(
    raw: Raw, shape: Shape, deep_range: Sequence[float] | None
) -> tuple[Image.Image, Shape]:
    """The RGB image, large enough to be cut to `shape`, and its full height and width."""
    image = _open(raw)
    full_width, full_height = image.size
    # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
    image.draft(None, (least_decoded_side(shape),) * 2)
    stored_size = image.size
    ImageOps.exif_transpose(image, in_place=True)
    size = (full_height, full_width) if image.size == stored_size else (full_width, full_height)
    return _to_rgb(image, deep_range), size


def _content(raw: Raw) -> bytes | np.ndarray:
    if isinstance(raw, Exception):
        raise raw
    return raw.read_bytes() if isinstance(raw, Path) else raw


def _open(raw: Raw) -> Image.Image:
    content = _content(raw)
    if isinstance(content, np.ndarray):
        return Image.fromarray(content)
    return Image.open(io.BytesIO(content), formats=FORMATS)


def _scale_deep_grey(image: Image.Image, ends: Sequence[float] | None) -> Image.Image:
    """Pillow would clip it at 255."""
    deep = np.asarray(image, np.float32)
    black, white = ends or (0, 65535 if image.mode != "F" else 1 if deep.max() <= 1.01 else 255)
    if not ends and not -0.01 * white <= deep.min() <= deep.max() <= 1.01 * white:
        raise ValueError(f"it runs from {deep.min():g} to {deep.max():g}: give --pixel-range")
    above = np.where(deep == image.info.get("transparency", np.nan), white, deep) - black
    return Image.fromarray((above * (255 / (white - black))).round().clip(0, 255).astype(np.uint8))


def _to_rgb(image: Image.Image, deep_range: Sequence[float] | None) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _scale_deep_grey(image, deep_range)
    if image.mode == "CMYK":  # rounded down, as the export's decoder does
        light = 255 - np.asarray(image, np.uint16)
        image = Image.fromarray((light[..., :3] * light[..., 3:] // 255).astype(np.uint8))
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _centre_box(image: Image.Image, shape: Shape) -> tuple[float, float, float, float]:
    """The largest central part of `image` that has the proportions of `shape`."""
    height, width = shape
    scale = min(image.width / width, image.height / height)
    left = max(0.0, (image.width - scale * width) / 2)
    top = max(0.0, (image.height - scale * height) / 2)
    return left, top, image.width - left, image.height - top


def _shrink(
    image: Image.Image, shape: Shape, box: tuple[float, float, float, float] | None = None
) -> bytes:
    return image.resize(
        shape[::-1], Image.Resampling.BILINEAR, box, reducing_gap=REDUCING_GAP
    ).tobytes()
