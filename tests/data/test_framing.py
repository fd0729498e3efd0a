"""No image loses more than half, and a long shape is kept."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fitgap.data.decoding import Framing, decode_pixels
from fitgap.data.framing import cut_shares
from fitgap.errors import FitgapError
from fitgap.settings import DataSettings
from fitgap.settings.options import as_options, from_python, parse_options
from support import load, picture


def write(folder, sizes):
    for number, size in enumerate(sizes):
        (folder / "ab"[number % 2]).mkdir(exist_ok=True)
        picture(number, size).save(folder / "ab"[number % 2] / f"{number}.png")
    return folder


@given(st.integers(20, 900), st.integers(20, 900), st.sampled_from([0.0, 0.5, 1.0]))
def test_what_is_cut_is_what_the_banner_says(height, width, max_crop):
    down, across = np.meshgrid(*(np.linspace(0, 255, n) for n in (height, width)), indexing="ij")
    ramps = np.dstack([down, across, across]).round().astype(np.uint8)
    pixels = decode_pixels(ramps, Framing((200, 200), max_crop=max_crop))
    seen = np.ptp(pixels[..., :2], axis=(0, 1)) / 255
    (cut,) = cut_shares([(height, width)], (200, 200), max_crop)
    assert cut <= max_crop and 1 - seen.prod() == pytest.approx(cut, abs=0.05)


@pytest.mark.parametrize(
    ("sizes", "shape"),
    [
        ([(400, 40)] * 10, (20, 200)),
        ([(80, 320), (84, 320), (75, 330)] * 4, (128, 32)),
        ([(120, 30)] * 10, (30, 120)),
        ([(320, 180)] * 10, (64, 64)),
        ([(400, 40), (40, 400)] * 5, (64, 64)),
    ],
)
def test_a_collection_of_one_long_shape_keeps_it(tmp_path, sizes, shape):
    assert load(write(tmp_path, sizes)).images.shape[1:3] == shape


def test_the_banner_counts_what_is_cut_and_squeezed(tmp_path):
    folder = write(tmp_path, [(400, 40), (200, 200), (200, 150), (200, 200)])
    assert load(folder).framing == (
        "19% of an image is cut away on average, and 50% at most; 1 image is squeezed to fit"
    )
    assert "90% at most" in load(folder, max_crop=1).framing


def test_size_takes_a_side_or_a_shape_in_any_spelling():
    wide = DataSettings(size="32x128")
    assert wide.shape == (32, 128) and from_python(DataSettings, {"size": (32, 128)}) == wide
    assert parse_options(DataSettings, as_options(wide).split()) == wide
    assert parse_options(DataSettings, ["--size", "48X48"]) == DataSettings(size=48)
    for size in ("0x4", "32x", "2000", 3.5, "a"):
        with pytest.raises(FitgapError, match="--size must be"):
            DataSettings(size=size)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_the_shape_is_that_of_the_upright_images(tmp_path, suffix):
    (exif := Image.Exif())[0x0112] = 6
    for number in range(4):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        picture(number, (40, 400)).save(
            tmp_path / "ab"[number % 2] / f"{number}{suffix}", exif=exif
        )
    assert load(tmp_path).images.shape[1:3] == (20, 200)
