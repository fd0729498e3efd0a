"""Decoding in the graph, against the decoding that training used."""

import io

import numpy as np
import pytest
from PIL import Image

from fitgap.data.decoding import decode_pixels
from support import REAL_DATA, needs_real_data, picture

tf = pytest.importorskip("tensorflow")
encoded = pytest.importorskip("fitgap.serving.encoded")

SHAPE = (24, 32)
in_graph = tf.function(lambda file: encoded.decode(file, SHAPE), [tf.TensorSpec([], tf.string)])


def difference(file):
    return np.abs(in_graph(file).numpy() - decode_pixels(file, SHAPE).astype(int)).mean()


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("order", ["<", ">"])
def test_every_exif_orientation(kind, order):
    for orientation in range(10):
        exif = Image.Exif()
        exif.endian, exif[0x0112] = order, orientation
        assert difference(saved(picture(0, (90, 50)), kind, exif=exif)) < 1.5, orientation


@pytest.mark.parametrize(
    "case",
    [
        "PNG L",
        "PNG LA",
        "PNG RGBA",
        "PNG P",
        "PNG 1",
        "JPEG L",
        "JPEG CMYK",
        "GIF P",
        "BMP RGB",
        "BMP P",
        "WEBP RGBA",
    ],
)
@pytest.mark.parametrize("size", [(50, 70), (9, 7)])
def test_every_colour_mode(case, size):
    kind, mode = case.split()
    image = picture(1, size)
    if "A" in mode:
        image.putalpha(picture(2, size).convert("L"))
    assert difference(saved(image.convert(mode), kind)) < 1.5


@needs_real_data
def test_real_files():
    files = [*REAL_DATA.glob("formats/exif/*.jpg"), *REAL_DATA.glob("formats/pngsuite/*.png")]
    assert len(files) > 50
    assert [file.name for file in files if difference(file.read_bytes()) > 3] == []
