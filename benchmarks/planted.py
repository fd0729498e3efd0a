"""Sets of distinct images, and edited copies of them, for judging the search for duplicates."""

import io
import itertools
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from fitgap.data.decoding import THUMBNAIL_SIDE, decode
from fitgap.data.duplicates import connect
from fitgap.data.lookalikes import lookalike_pairs

Edit = Callable[[Image.Image, np.random.Generator], Image.Image]


def encode(image: Image.Image, quality: int = 92) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def _recompress(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return Image.open(io.BytesIO(encode(image, int(random.integers(40, 90)))))


def _resize(image: Image.Image, random: np.random.Generator) -> Image.Image:
    factor = random.uniform(0.5 if min(image.size) >= 64 else 0.85, 1.5)
    return image.resize((round(image.width * factor), round(image.height * factor)))


def _crop(image: Image.Image, random: np.random.Generator) -> Image.Image:
    left, top, right, bottom = random.uniform(0, 0.08, 4) * (image.size * 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


def _brighten(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(random.uniform(0.75, 1.3))


def _two_edits(image: Image.Image, random: np.random.Generator) -> Image.Image:
    for edit in random.permutation(list(EDITS.values())[:-1])[:2]:
        image = edit(image, random)
    return image


EDITS: dict[str, Edit] = {
    "recompressed": _recompress,
    "resized": _resize,
    "mirrored": lambda image, _: ImageOps.mirror(image),
    "cropped": _crop,
    "brightened": _brighten,
    "two edits": _two_edits,
}


def product_shot(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    """`photo` cut to one of three outlines, centred on a plain light background."""
    side = 160
    width, height = (round(side * share) for share in random.choice([0.4, 0.55, 0.7], 2))
    outline = Image.new("L", (width, height))
    pen, box = ImageDraw.Draw(outline), (0, 0, width - 1, height - 1)
    [pen.ellipse, pen.rectangle, lambda *a, **k: pen.rounded_rectangle(*a, radius=16, **k)][
        random.integers(3)
    ](box, fill=255)
    shot = Image.new("RGB", (side, side), (int(random.choice([255, 255, 240])),) * 3)
    shot.paste(photo.resize(outline.size), ((side - width) // 2, (side - height) // 2), outline)
    return shot


def judge(
    images: list[Image.Image], copies: int, random: np.random.Generator
) -> tuple[np.ndarray, int]:
    """Plant copies of the first images, taking `EDITS` in turn, and search the lot.

    Returns whether each copy was found, and how many of `images` were joined to another.
    """
    edits = itertools.cycle(EDITS.values())
    planted = [edit(image, random) for image, edit in zip(images[:copies], edits, strict=False)]
    everything = thumbnails(images + planted)
    groups = connect(len(everything), lookalike_pairs(everything))
    originals = groups[: len(images)]
    return groups[len(images) :] == originals[:copies], len(images) - len(set(originals))


def thumbnails(images: Iterable[Image.Image]) -> np.ndarray:
    rows = b"".join(decode(np.asarray(image), (64, 64)).thumbnail for image in images)
    return np.frombuffer(rows, np.uint8).reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)


def read_photos(path: Path, folder: str = "") -> list[Image.Image]:
    """The photos of a zip whose path has `folder` in it."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if folder in name and name.endswith(".jpg")]
        return [Image.open(io.BytesIO(archive.read(name))).convert("RGB") for name in names]
