import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from planted import judge, product_shot, read_photos
from sklearn.datasets import load_digits

from fitgap.data.lookalikes.neighbours import _largest
from fitgap.data.sources.sample import draw_sample
from support import REAL_DATA, load, needs_real_data, numbered, picture, write_pictures


@pytest.fixture(scope="module")
def pets():
    return read_photos(REAL_DATA / "pets.zip", "validation")


@needs_real_data
@pytest.mark.parametrize("as_products", [False, True])
def test_planted_copies_are_found_and_distinct_photos_left_apart(pets, as_products):
    random = np.random.default_rng(5)
    images = [product_shot(photo, random) for photo in pets] if as_products else pets
    found, joined = judge(images, copies=300, random=random)
    assert found.mean() >= 0.98
    assert joined < 0.001 * len(images)


def test_drawings_and_digits_that_merely_resemble_each_other_stay_apart():
    digits = [
        Image.fromarray((d * 15).astype(np.uint8)).resize((28, 28)) for d in load_digits().images
    ]
    drawings = [Image.fromarray(image) for image in draw_sample().read(range(600))]
    for images in (digits, drawings):
        found, joined = judge(images, copies=60, random=np.random.default_rng(0))
        assert found.mean() > 0.9
        assert joined <= 0.001 * len(images)


def test_copies_are_grouped_and_conflicts_reported(tmp_path):
    write_pictures(tmp_path, numbered("a/", "b/"))
    picture(0).save(tmp_path / "a/same.bmp")
    picture(1).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "b/mirror.png")
    for shade in (10, 20):
        Image.new("L", (40, 40), shade).save(tmp_path / f"b/blank{shade}.png")

    def names(collection, groups):
        return [[collection.paths[image] for image in group] for group in groups]

    near, exact = load(tmp_path), load(tmp_path, duplicates="exact")
    assert names(near, near.duplicates) == [["a/0.png", "a/same.bmp"], ["a/1.png", "b/mirror.png"]]
    assert names(near, near.label_conflicts) == [["a/1.png", "b/mirror.png"]]
    assert names(exact, exact.duplicates) == [["a/0.png", "a/same.bmp"]]


@given(st.integers(1, 20), st.integers(1, 10), st.integers(0, 99))
def test_the_bucketed_search_finds_the_true_largest(buckets, count, seed):
    scores = np.random.default_rng(seed).random((4, 32 * buckets))
    assert np.array_equal(np.sort(_largest(scores, count)), np.sort(scores.argsort()[:, -count:]))
