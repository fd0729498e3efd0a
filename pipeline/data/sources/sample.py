"""The built-in sample: cartoon cats and look-alikes, drawn from a seed.

Pointed ears make a cat. Colour, size, tilt and clutter say nothing, but there are few
enough images that a network can memorise them instead.
"""

import zlib

import numpy as np
from PIL import Image, ImageDraw

from fitgap.data.source import Entry, Source

SIDE = 32
TRAIN_COUNT, TEST_COUNT = 500, 100
NOTE = (
    "These images are drawn by code, not photographed. "
    "For real photos: --data tfds:cifar10 --positive cat"
)

_CANVAS = 3 * SIDE  # drawn large, then shrunk for smooth edges
_CIRCLE = np.exp(2j * np.pi * np.arange(20) / 20)

# Shapes are outlines in the complex plane, around a head of radius 1. Up is -1j.
_HEAD = _CIRCLE.real + 0.88j * _CIRCLE.imag
_CAT_EAR = np.array([0.1 - 0.8j, 1.0 - 1.65j, 0.98 - 0.1j])
_OTHER_EARS = (
    0.8 - 0.8j + 0.42 * _CIRCLE,  # bear
    1.05 + 0.1j + 0.3 * _CIRCLE.real + 0.75j * _CIRCLE.imag,  # dog
    0.38 - 1.25j + 0.22 * _CIRCLE.real + 0.7j * _CIRCLE.imag,  # rabbit
)


def draw_sample() -> Source:
    """Draw the built-in sample, which is the same every time."""
    random = np.random.default_rng(0)
    entries, images = [], []
    for number in range(TRAIN_COUNT + TEST_COUNT):
        label = "cat" if number % 2 else "non-cat"
        images.append(_draw_animal(random, is_cat=label == "cat"))
        stamp = str(zlib.crc32(images[-1].tobytes()))
        split = "train" if number < TRAIN_COUNT else "test"
        entries.append(Entry(f"sample[{number}]", label, stamp, split))
    return Source(
        identity="built-in sample",
        entries=entries,
        read=lambda positions: [images[position] for position in positions],
        class_order=("non-cat", "cat"),
        notes=[NOTE],
        reading="drawn by code, with their labels",
    )


def _draw_animal(random: np.random.Generator, is_cat: bool) -> np.ndarray:
    def colour(darkest: int, brightest: int) -> tuple[int, ...]:
        return tuple(random.integers(darkest, brightest, 3).tolist())

    def fill(outline: np.ndarray, shade: tuple[int, ...]) -> None:
        pen.polygon([(point.real, point.imag) for point in outline * _CANVAS], fill=shade)

    def spot(spread: float) -> complex:
        return complex(*random.uniform(0.5 - spread, 0.5 + spread, 2))

    canvas = Image.new("RGB", (_CANVAS, _CANVAS), colour(0, 150))
    pen = ImageDraw.Draw(canvas)
    for _ in range(6):
        corners = _CIRCLE[:: random.choice([1, 5, 7])] * np.exp(2j * np.pi * random.random())
        fill(spot(0.5) + corners * random.uniform(0.08, 0.22), colour(0, 200))

    centre = spot(0.1) + 0.06j
    pose = random.uniform(0.17, 0.27) * np.exp(1j * random.uniform(-0.35, 0.35))
    fur, dark = colour(110, 256), colour(0, 60)
    ear = _CAT_EAR if is_cat else _OTHER_EARS[random.integers(len(_OTHER_EARS))]
    eye = 0.4 - 0.15j + 0.14 * _CIRCLE
    nose = 0.3j + 0.13 * _CIRCLE
    for outline, shade in ((_HEAD, fur), (ear, fur), (eye, dark), (nose, dark)):
        for side in (outline, -outline.conj()):
            fill(centre + pose * side, shade)

    pixels = np.asarray(canvas.reduce(_CANVAS // SIDE)) + random.normal(0, 8, (SIDE, SIDE, 3))
    return pixels.clip(0, 255).astype(np.uint8)
