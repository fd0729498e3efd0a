import numpy as np
import pytest
from sklearn.datasets import load_digits

from fitgap.data.mirroring import mirror_accuracies
from support import REAL_DATA, load, load_and_split, needs_real_data, picture


def verdict(tmp_path, images, labels):
    np.savez(tmp_path / "set.npz", x=images, y=labels)
    return mirror_accuracies(load(tmp_path / "set.npz", duplicates="exact"), np.arange(len(images)))


def test_digits_change_class_in_a_mirror_unless_they_come_both_ways_round(tmp_path):
    images, labels = (load_digits().images[:150] * 15).astype(np.uint8), load_digits().target[:150]
    _, plain, mirrored = verdict(tmp_path, images, labels)
    assert plain > 0.9 > 0.5 > mirrored
    either = np.where(np.random.default_rng(0).random((150, 1, 1)) < 0.5, images, images[..., ::-1])
    assert verdict(tmp_path, either, labels) is None


def test_one_pair_of_arrows_among_many_symmetric_signs_is_enough(tmp_path):
    random, labels = np.random.default_rng(0), np.arange(1200) % 30
    halves = np.stack([picture(seed, (8, 16)) for seed in range(30)])
    signs = np.concatenate([halves, halves[:, :, ::-1]], axis=2)
    signs[0], signs[1] = (arrow := np.array(picture(99, (16, 16)))), arrow[:, ::-1]
    images = (signs[labels] * 0.8 + random.uniform(0, 50, (1200, 16, 16, 3))).astype(np.uint8)
    assert verdict(tmp_path, images, labels) == ("class 0", 1, 0)


def test_a_small_arrow_is_noticed_anywhere_on_a_busy_background(tmp_path):
    random, labels = np.random.default_rng(0), np.arange(400) % 2
    down, across = np.mgrid[-5:6, :12]
    arrow = (abs(down) <= across) & (across < 6) | (abs(down) <= 1) & (across >= 6)
    images = np.stack([picture(seed, (32, 32)) for seed in range(400)])
    for image, label, (top, left) in zip(
        images, labels, random.integers(20, size=(400, 2)), strict=True
    ):
        image[top : top + 11, left : left + 12][arrow[:, ::-1] if label else arrow] = 255
    _, plain, mirrored = verdict(tmp_path, images, labels)
    assert plain > 0.75 > 0.25 > mirrored


@needs_real_data
@pytest.mark.parametrize("name", ["catvnoncat", "pets.zip"])
def test_photos_keep_their_flips(name):
    collection, splits = load_and_split(REAL_DATA / name, duplicates="exact")
    assert mirror_accuracies(collection, splits.train) is None
