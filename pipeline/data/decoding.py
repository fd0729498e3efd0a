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
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from fitgap.data import deep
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


class Framing(NamedTuple):
    """The arguments that make `decode_pixels` give a run's inputs."""

    shape: Shape
    deep_range: Sequence[float] | None = None
    max_crop: float = 1.0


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


def decode(
    raw: Raw,
    shape: Shape,
    deep_range: Sequence[float] | None = None,
    max_crop: float = 1.0,
    gain: int = 1,
) -> Decoded | str:
    """Return the decoded image, or the reason why there is none.

    Args:
        deep_range: the values of black and white in images of more than 8 bits.
        max_crop: the largest share that is cut away. Past that, the image is squeezed.
        gain: what the pixels are multiplied by, last of all.
    """
    try:
        content = _content(raw)
        image, size = _upright(content, shape, deep_range)
        pixels = _shrink(image, shape, _centre_box(image, shape, max_crop))
        thumbnail = _shrink(image, (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    except Exception as error:
        return _reason(error)
    pixels, thumbnail = (
        brightened(np.frombuffer(each, np.uint8), gain).tobytes() for each in (pixels, thumbnail)
    )
    return Decoded(pixels, thumbnail, size, digest_of(content))


def brightened(pixels: np.ndarray, gain: int) -> np.ndarray:
    return pixels if gain == 1 else np.minimum(pixels * np.uint16(gain), 255).astype(np.uint8)


def digest_of(raw: Raw) -> str:
    """Return what identifies a readable image's content, whatever it is called."""
    content = _content(raw)
    return hashlib.sha256(content if isinstance(content, bytes) else content.tobytes()).hexdigest()[
        :32
    ]


def decode_pixels(
    raw: Raw, shape: Shape, deep_range: Sequence[float] | None = None, max_crop: float = 1.0
) -> np.ndarray | str:
    """Return only the pixels of `decode`, with no gain."""
    try:
        image, _ = _upright(_content(raw), shape, deep_range)
        pixels = _shrink(image, shape, _centre_box(image, shape, max_crop))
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
            is_on_its_side = "exif" in image.info and _orientation(image) > 4
            return image.size if is_on_its_side else image.size[::-1]
    except Exception:  # `decode` reports it
        return None


def deep_values(raw: Raw) -> tuple[np.ndarray, float] | None:
    """Return an image's values and the usual one for white, if it has more than 8 bits."""
    try:
        image = _open(content := _content(raw))
        if deep.is_deep_colour(image):
            return deep.colour_values(content)[..., :3], 65535
        if deep.is_deep_grey(image):
            return (values := np.asarray(image, np.float32)), deep.usual_white(image, values)
    except Exception:  # `decode` reports it
        pass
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
    content: bytes | np.ndarray, shape: Shape, deep_range: Sequence[float] | None
) -> tuple[Image.Image, Shape]:
    """The RGB image, large enough to be cut to `shape`, and its full height and width."""
    image = _open(content)
    if deep.is_deep_colour(image) and (deep_range or deep.pillow_misreads(image)):
        image = deep.scale_colour(image, content, deep_range)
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


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _to_rgb(image: Image.Image, deep_range: Sequence[float] | None) -> Image.Image:
    if deep.is_deep_grey(image):
        image = deep.scale_grey(image, deep_range)
    if image.mode == "CMYK":  # rounded down, as the export's decoder does
        light = 255 - np.asarray(image, np.uint16)
        image = Image.fromarray((light[..., :3] * light[..., 3:] // 255).astype(np.uint8))
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _centre_box(
    image: Image.Image, shape: Shape, max_crop: float
) -> tuple[float, float, float, float]:
    """The largest central part with the proportions of `shape`, or more if that cuts too much."""
    height, width = shape
    scale = min(image.width / width, image.height / height)
    left = min(max(0.0, image.width - scale * width), max_crop * image.width) / 2
    top = min(max(0.0, image.height - scale * height), max_crop * image.height) / 2
    return left, top, image.width - left, image.height - top


def _shrink(
    image: Image.Image, shape: Shape, box: tuple[float, float, float, float] | None = None
) -> bytes:
    return image.resize(
        shape[::-1], Image.Resampling.BILINEAR, box, reducing_gap=REDUCING_GAP
    ).tobytes()
