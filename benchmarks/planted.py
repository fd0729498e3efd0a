"""Sets of distinct images, and edited copies of them, for judging the search for duplicates."""

import io
import itertools
import time
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from sklearn.datasets import load_digits

from fitgap.data.decoding import THUMBNAIL_SIDE, Framing, decode
from fitgap.data.duplicates import altered_pairs, copy_pairs
from fitgap.data.duplicates.views import Thumbnails
from fitgap.data.groups import connect, equal_pairs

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


def _rotate(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Up to 20 degrees, with black, white or reflected corners, on its own canvas or a larger."""
    angle, expand = random.uniform(-20, 20), bool(random.integers(2))
    corners = random.choice(["black", "white", "reflected"])
    fill = "black" if corners == "reflected" else str(corners)
    rotated = image.rotate(angle, Image.Resampling.BILINEAR, expand, fillcolor=fill)
    if corners != "reflected":
        return rotated
    margin = max(image.size) // 2
    padded = np.pad(np.asarray(image), ((margin, margin), (margin, margin), (0, 0)), "symmetric")
    wider = Image.fromarray(padded).rotate(angle, Image.Resampling.BILINEAR)
    left, top = (np.array(wider.size) - rotated.size) / 2
    return wider.resize(rotated.size, box=(left, top, left + rotated.width, top + rotated.height))


def _cut(image: Image.Image, shares: np.ndarray, random: np.random.Generator) -> Image.Image:
    """A part from anywhere in `image`, with these shares of its width and height."""
    size = np.ceil(shares * image.size).astype(int)
    corner = random.integers(0, image.size - size + 1)
    return image.crop((*corner.tolist(), *(corner + size).tolist()))


def _central_square(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return ImageOps.fit(image, (min(image.size),) * 2)


def _saved_again(edit: Edit) -> Edit:
    """After `edit`, the copy is mirrored, resized and recompressed, each half of the time."""

    def edit_and_save(image: Image.Image, random: np.random.Generator) -> Image.Image:
        image = edit(image, random)
        for name in ("mirrored", "resized", "recompressed"):
            if random.integers(2):
                image = EDITS[name](image, random)
        return image

    return edit_and_save


_ALTERATIONS: dict[str, Edit] = {
    "quarter turn": lambda image, random: image.rotate(90 * random.integers(1, 4), expand=True),
    "central square": _central_square,
    "turned": _rotate,
    "both turned": _rotate,
    "half the area": lambda image, random: _cut(image, np.full(2, 0.5**0.5), random),
    "half to all of each side": lambda image, random: _cut(
        image, random.uniform(0.5, 1, 2), random
    ),
    "half of each side": lambda image, random: _cut(image, np.full(2, 0.5), random),
}
ALTERATIONS = {name: _saved_again(edit) for name, edit in _ALTERATIONS.items()}


def product_shot(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    """Return `photo` cut to one of three outlines, centred on a plain light background."""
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


def digits() -> list[Image.Image]:
    """Return scikit-learn's handwritten digits, at MNIST's size."""
    scans = (load_digits().images * 15).astype(np.uint8)
    return [Image.fromarray(scan).resize((28, 28)).convert("RGB") for scan in scans]


class Verdict(NamedTuple):
    """What a search made of planted copies.

    Attributes:
        kinds: of each copy.
        duplicate: whether each copy was called a duplicate of its original.
        grouped: whether it shares its original's group, as a duplicate or an altered copy.
        joined: how many distinct images share a group with another.
        seconds: for the search, by the clock and of processor time.
    """

    kinds: np.ndarray
    duplicate: np.ndarray
    grouped: np.ndarray
    joined: int
    seconds: tuple[float, float]


def judge(
    images: Iterable[Image.Image], kinds: Sequence[str], random: np.random.Generator
) -> Verdict:
    """Plant a copy of each of the first images, of these kinds, and search the lot."""
    rest, originals, copies = iter(images), [], []
    for kind, image in zip(kinds, rest, strict=False):
        copies.append((EDITS | ALTERATIONS)[kind](image, random))
        originals.append(_rotate(image, random) if kind == "both turned" else image)
    everything = thumbnails(itertools.chain(originals, rest, copies))
    count, planted = len(everything), len(copies)

    wall, processor = time.perf_counter(), time.process_time()
    duplicates = connect(count, copy_pairs(everything))
    altered = altered_pairs(everything, duplicates)
    seconds = time.perf_counter() - wall, time.process_time() - processor

    groups = connect(count, equal_pairs(duplicates.tolist()), altered)
    sizes = np.bincount(groups[: count - planted])
    duplicate, grouped = (g[:planted] == g[count - planted :] for g in (duplicates, groups))
    return Verdict(np.array(kinds), duplicate, grouped, int(sizes[sizes > 1].sum()), seconds)


def thumbnails(images: Iterable[Image.Image]) -> Thumbnails:
    rows, sizes = bytearray(), []
    for image in images:
        decoded = decode(np.asarray(image), Framing((1, 1)))
        rows += decoded.thumbnail.tobytes()
        sizes.append(decoded.size)
    pixels = np.frombuffer(rows, np.uint8).reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)
    return Thumbnails(pixels, np.array(sizes, int).reshape(-1, 2))


def read_photos(path: Path, folder: str = "") -> list[Image.Image]:
    """Return the photos of a zip whose path has `folder` in it."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if folder in name and name.endswith(".jpg")]
        return [Image.open(io.BytesIO(archive.read(name))).convert("RGB") for name in names]
