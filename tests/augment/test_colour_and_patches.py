import numpy as np
import pytest
from PIL import Image, ImageEnhance

from fitgap.augment import Augmenter, RandomCutout, RandomJitter, RandomMix
from fitgap.augment.colour import adjust_colour
from support import compiled, picture

pytestmark = pytest.mark.both_backends

RANDOM = np.random.default_rng(0)


def draws_for(layer, count):
    return RANDOM.random((count, layer.draw_count), np.float32)


@pytest.mark.parametrize("wrap", [lambda function: function, compiled], ids=["eager", "compiled"])
def test_colour_matches_pillow(wrap):
    # Mid-tones, because Pillow clips after each of its three passes.
    images = np.stack([np.array(picture(seed, (9, 14))) // 4 + 80 for seed in range(10)])
    factors = RANDOM.uniform(0.7, 1.3, (10, 3)).astype("float32")
    for image, own, ours in zip(images, factors, wrap(adjust_colour)(images, factors), strict=True):
        expected = Image.fromarray(image)
        for kind, factor in zip(("Brightness", "Contrast", "Color"), own, strict=True):
            expected = getattr(ImageEnhance, kind)(expected).enhance(factor)
        np.testing.assert_allclose(ours, np.array(expected), atol=3.5)  # it rounds down each time


def test_jitter_is_per_image_and_stays_in_range():
    greys = np.array(RandomJitter(0.4)(np.full((500, 2, 2, 3), 200, np.uint8), training=True))
    assert (greys.min(), greys.max()) == (pytest.approx(120, abs=2), 255)


def test_cutout_fills_one_box_with_the_mean_colour():
    layer, images = RandomCutout(0.5), RANDOM.integers(0, 256, (20, 12, 16, 3), np.uint8)
    draws = draws_for(layer, 20)
    for image, centre, ours in zip(images, draws, layer.transform(images, draws), strict=True):
        top, left = np.round(centre * (12, 16) - (3, 4)).astype(int)
        expected = image.astype(float)
        expected[max(0, top) : top + 6, max(0, left) : left + 8] = image.mean(axis=(0, 1))
        np.testing.assert_allclose(ours, expected, atol=1e-3)


@pytest.mark.parametrize(("mixup", "cutmix", "pasted"), [(0.5, 0, 0), (0, 0.5, 1), (0.5, 0.5, 0.5)])
def test_labels_are_mixed_as_the_pixels_are(mixup, cutmix, pasted):
    labels = np.arange(600) % 3
    targets = np.eye(3, dtype="float32")[labels]
    images = np.tile(targets[:, None, None], (1, 20, 24, 1))  # each class has its own channel
    mixed, soft = map(np.array, RandomMix(mixup, cutmix, seed=0)((images, targets), training=True))
    np.testing.assert_allclose(mixed.mean(axis=(1, 2)), soft, atol=1e-5)
    share = soft[np.arange(600), np.roll(labels, 1)]
    np.testing.assert_allclose(soft[np.arange(600), labels], 1 - share, atol=1e-6)
    assert share.min() < 0.01 and share.max() == pytest.approx(0.5, abs=0.05)
    assert np.isin(mixed, (0, 1)).all(axis=(1, 2, 3)).mean() == pytest.approx(pasted, abs=0.07)


def test_alternating_flips_follow_the_turn():
    images, showings = RANDOM.integers(0, 256, (8, 4, 6, 3), np.uint8), np.arange(8) + 7
    shown, _ = Augmenter([{"alternate_flip": 1}])(images, showings, showings)
    assert np.array_equal(shown[::2], images[::2, :, ::-1])
    assert np.array_equal(shown[1::2], images[1::2])


def test_a_stage_that_is_off_changes_nothing_nor_the_draws_of_another():
    everything = {"zoom": 0.2, "rotate": 9, "jitter": 0.2, "cutout": 0.5, "mixup": 0.3}
    shared, alone = Augmenter([everything]), Augmenter([{"cutout": 0.5}])
    images, targets = RANDOM.integers(0, 256, (6, 8, 8, 3), np.uint8), np.eye(6, dtype="float32")
    results = []
    for augmenter in (shared, alone):
        augmenter.tune({"cutout": 0.5}, seed=3)
        results.append(augmenter(images, targets, np.arange(6)))
    np.testing.assert_allclose(results[0][0], results[1][0], atol=1e-3)
    assert np.array_equal(results[0][1], targets)
