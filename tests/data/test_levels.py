"""Deep and dark images take black and white from the training images."""

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from fitgap.data.decoding import Framing, decode_pixels
from fitgap.data.levels import Levels
from support import load, picture

PICTURES = np.stack([picture(seed, (16, 16)) for seed in range(12)])
GREYS = PICTURES[..., :1].repeat(3, axis=3)


def write(folder, images, suffix=".png", split=""):
    for number, image in enumerate(images):
        (folder / split / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        file = folder / split / "ab"[number % 2] / f"{number:02}{suffix}"
        if image.ndim == 3:
            imagecodecs.imwrite(file, image)
        else:
            Image.fromarray(image).save(file)
    return folder


def in_order(collection):
    return collection.images[np.argsort([path.rpartition("/")[2] for path in collection.paths])]


@pytest.mark.parametrize(
    ("deep", "suffix", "expected"),
    [
        (29_000 + 3 * GREYS[..., 0].astype(np.uint16), ".png", GREYS),
        (8 * GREYS[..., 0].astype(np.int32) - 1000, ".tif", GREYS),
        (GREYS[..., 0] / np.float32(50) + 290, ".tif", GREYS),
        (16 * PICTURES.astype(np.uint16), ".png", PICTURES),
        (16 * PICTURES.astype(np.uint16), ".tif", PICTURES),
    ],
)
def test_deep_files_get_their_full_contrast(tmp_path, deep, suffix, expected):
    collection = load(write(tmp_path, deep, suffix))
    np.testing.assert_allclose(in_order(collection), expected, atol=1.01)
    assert "deep images run from" in collection.framing


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.float32])
def test_deep_arrays_do_too_from_their_training_images(tmp_path, dtype):
    deep, labels = (29_000 + PICTURES.astype(int)).astype(dtype), np.arange(12) % 2
    np.savez(tmp_path / "x.npz", x_train=deep, y_train=labels, x_test=deep + 900, y_test=labels)
    assert load(tmp_path / "x.npz").pixel_range == (29_000, 29_255)


def spoilt(where, value):
    images = 29_000 + 2 * GREYS[..., 0].astype(np.uint16)
    images[where] = value
    return images


@pytest.mark.parametrize(
    "images",
    [
        spoilt(np.s_[3], 0),
        spoilt(np.s_[:, :2], 0),
        spoilt(np.s_[:, 4, 4:6], (0, 65535)),
        spoilt(np.s_[:, 5, 5], 40_000 + 997 * np.arange(12)),
    ],
    ids=["a blank frame", "padding", "dead and hot pixels", "hot pixels of any value"],
)
def test_what_measures_nothing_does_not_set_the_range(tmp_path, images):
    np.savez(tmp_path / "x.npz", x=images, y=np.arange(12) % 2)
    of_files = load(write(tmp_path / "files", images)).levels.deep_range
    assert load(tmp_path / "x.npz").pixel_range == of_files
    assert of_files == pytest.approx((29_000, 29_510), abs=30)


def test_small_bright_spots_do_set_it(tmp_path):
    sky = np.random.default_rng(0).integers(990, 1010, (12, 200, 200), np.uint16)
    sky[:, 50:52, 50:52] = 5000 + 1000 * np.arange(12)[:, None, None]
    assert load(write(tmp_path, sky)).levels.deep_range[1] > 12_000


def test_a_tiff_of_separate_planes_is_read():
    planes = np.moveaxis(PICTURES[0], 2, 0) * np.uint16(257)
    file = imagecodecs.tiff_encode(planes.copy(), photometric="rgb", planarconfig="separate")
    assert np.array_equal(decode_pixels(file, Framing((16, 16))), PICTURES[0])


def test_held_out_files_have_no_say(tmp_path):
    deep = 29_000 + GREYS[..., 0].astype(np.uint16)
    write(write(tmp_path, deep, split="train"), deep + 9000, split="test")
    assert load(tmp_path).levels.deep_range == pytest.approx((29_000, 29_255), abs=1)


def test_a_dark_set_is_brightened_unless_that_is_turned_off(tmp_path):
    dark = load(write(tmp_path, PICTURES // 32))
    assert dark.levels.gain == 36 and np.array_equal(in_order(dark), PICTURES // 32 * 36)
    assert load(tmp_path, stretch=False).images[:].max() == 7


@pytest.mark.parametrize(
    "images",
    [
        PICTURES,
        PICTURES // 3,
        [*PICTURES[:9] // 20, *PICTURES[9:]],
        PICTURES.astype(np.uint16) * 257,
    ],
)
def test_ordinary_images_are_untouched(tmp_path, images):
    collection = load(write(tmp_path, images))
    assert (collection.levels, collection.framing) == (Levels(), "")
