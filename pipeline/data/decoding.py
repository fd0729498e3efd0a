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
# For a thumbnail, blocks of pixels are averaged first, until it is this many times too large. That
# is quicker, but its rounding changes between Pillow's releases, so a model's inputs go without.
_THUMBNAIL_GAP = 3

Shape = tuple[int, int]
Content = bytes | np.ndarray | Image.Image


class Framing(NamedTuple):
    """How any image becomes one of a run's inputs.

    Attributes:
        deep_range: the values of black and white in images of more than 8 bits.
        max_crop: the largest share that is cut away. Past that, the image is squeezed.
    """

    shape: Shape
    deep_range: Sequence[float] | None = None
    max_crop: float = 1.0

    @property
    def least_side(self) -> int:
        """Return how small a JPEG's sides may get while it is decoded."""
        return max(*self.shape, 64)


_THUMBNAIL = Framing((THUMBNAIL_SIDE, THUMBNAIL_SIDE), max_crop=0)


class Decoded(NamedTuple):
    """All that is kept of one image.

    Attributes:
        pixels: the centre of the image, as uint8 RGB in the shape asked for.
        thumbnail: all of the image squeezed into a small square, for finding duplicates.
        size: the image's own height and width.
        digest: identifies its content, whatever it is called.
    """

    pixels: np.ndarray
    thumbnail: np.ndarray
    size: Shape
    digest: str


def decode(raw: Raw, framing: Framing, gain: int = 1) -> Decoded | str:
    """Return the decoded image, `gain` times as bright, or the reason why there is none."""
    try:
        content = _content(raw)
        image, size = _upright(content, framing)
        pixels = _shrink_centre(image, framing)
        thumbnail = _shrink_centre(image, _THUMBNAIL, _THUMBNAIL_GAP)
    except Exception as error:
        return _reason(error)
    return Decoded(brightened(pixels, gain), brightened(thumbnail, gain), size, digest_of(content))


def decode_pixels(raw: Raw, framing: Framing) -> np.ndarray | str:
    """Return only the pixels of `decode`, with no gain."""
    try:
        image, _ = _upright(_content(raw), framing)
        return _shrink_centre(image, framing)
    except Exception as error:
        return _reason(error)


def brightened(pixels: np.ndarray, gain: int) -> np.ndarray:
    """Multiply uint8 pixels by `gain`, up to 255."""
    return pixels if gain == 1 else np.minimum(pixels * np.uint16(gain), 255).astype(np.uint8)


def digest_of(raw: Raw) -> str:
    """Return what identifies a readable image's content, whatever it is called."""
    content = _content(raw)
    data = content if isinstance(content, bytes) else content.tobytes()
    return hashlib.sha256(data).hexdigest()[:32]


@contextmanager
def ignoring_warnings() -> Iterator[None]:
    """Silence Pillow's warnings of odd metadata, and of images that are large but allowed."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        yield


def stored_shape(raw: Raw) -> Shape | None:
    """Return the height and width from the header alone, or None if it cannot be read."""
    try:
        with Image.open(raw, formats=FORMATS) if isinstance(raw, Path) else _open(raw) as image:
            exif = image.getexif() if "exif" in image.info else Image.Exif()
            is_on_its_side = exif.get(ExifTags.Base.Orientation, 1) > 4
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


def _upright(content: Content, framing: Framing) -> tuple[Image.Image, Shape]:
    """The RGB image, large enough for `framing`, and its full height and width."""
    image = _open(content)
    if deep.is_deep_colour(image) and (framing.deep_range or deep.pillow_misreads(image)):
        image = deep.scale_colour(image, content, framing.deep_range)
    full_width, full_height = image.size
    # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
    image.draft(None, (framing.least_side, framing.least_side))
    stored_size = image.size
    ImageOps.exif_transpose(image, in_place=True)
    size = (full_height, full_width) if image.size == stored_size else (full_width, full_height)
    return _to_rgb(image, framing.deep_range), size


def _content(raw: Raw) -> Content:
    if isinstance(raw, Exception):
        raise raw
    return raw.read_bytes() if isinstance(raw, Path) else raw


def _open(raw: Raw) -> Image.Image:
    content = _content(raw)
    if isinstance(content, np.ndarray):
        return Image.fromarray(content)
    if isinstance(content, Image.Image):
        return content.copy()  # it is turned upright in place
    return Image.open(io.BytesIO(content), formats=FORMATS)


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


def _shrink_centre(
    image: Image.Image, framing: Framing, reducing_gap: int | None = None
) -> np.ndarray:
    """Resize the largest central part of the wanted proportions, or more if that cuts too much."""
    (height, width), _, max_crop = framing
    scale = min(image.width / width, image.height / height)
    left = min(max(0.0, image.width - scale * width), max_crop * image.width) / 2
    top = min(max(0.0, image.height - scale * height), max_crop * image.height) / 2
    box = left, top, image.width - left, image.height - top
    small = image.resize((width, height), Image.Resampling.BILINEAR, box, reducing_gap)
    return np.frombuffer(small.tobytes(), np.uint8).reshape(height, width, 3)
