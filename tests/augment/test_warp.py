import keras
import numpy as np
import pytest
from keras import ops
from scipy import linalg, ndimage

from fitgap.augment import RandomCutout, RandomJitter, RandomWarp, Warp, apply_warp, choose_warp
from support import compiled

pytestmark = pytest.mark.both_backends


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def reference(image, scale, offset, angle=0):
    sides = np.array(image.shape[:2])
    centre = (sides - 1) / 2
    matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * scale
    start = centre - matrix @ centre + offset * sides
    return ndimage.affine_transform(
        image.astype(float), linalg.block_diag(matrix, 1), [*start, 0], order=1, mode="reflect"
    )


@pytest.mark.parametrize("wrap", [lambda function: function, compiled], ids=["eager", "compiled"])
@pytest.mark.parametrize("shape", [(16, 16, 3), (9, 20, 3), (21, 6, 1)])
@pytest.mark.parametrize("rotates", [False, True])
def test_a_batch_matches_scipy(shape, wrap, rotates):
    random = np.random.default_rng(1)
    images = noise(12, *shape)
    scale = (random.uniform(0.3, 1.9, (12, 2)) * random.choice([-1, 1], (12, 2))).astype("float32")
    offset = random.uniform(-0.9, 0.9, (12, 2)).astype("float32")
    warp = [scale, offset] + [random.uniform(-3, 3, 12).astype("float32")] * rotates
    warped = wrap(apply_warp)(images, Warp(*warp))
    expected = [reference(*case) for case in zip(images, *warp, strict=True)]
    np.testing.assert_allclose(warped, expected, atol=5e-3)


def test_draws_are_per_image_in_range_and_unrelated():
    draws = keras.random.uniform((4000, 6), seed=0)
    scale, offset, angle = map(np.array, choose_warp(draws, ops.array([0.0, 0.5]), 0.2, 0.1, 30))
    assert np.degrees([angle.min(), angle.max()]) == pytest.approx([-30, 30], abs=0.1)
    assert scale[:, 0].min() == pytest.approx(0.8, abs=0.01)
    assert scale[:, 0].max() == pytest.approx(1.2, abs=0.01)
    assert np.array_equal(scale[:, 0], np.abs(scale[:, 1]))
    assert np.mean(scale[:, 1] < 0) == pytest.approx(0.5, abs=0.03)
    assert np.abs(offset).max() == pytest.approx(0.1, abs=0.005)
    correlations = np.corrcoef([scale[:, 0], scale[:, 1] < 0, *offset.T, angle]) - np.eye(5)
    assert np.abs(correlations).max() < 0.06


@pytest.mark.parametrize(
    ("options", "axis"), [({}, 2), ({"flip": False, "vertical_flip": True}, 1)]
)
def test_about_half_are_mirrored_exactly(options, axis):
    images = noise(200, 4, 6, 3)
    warped = np.array(RandomWarp(**options, seed=0)(images, training=True))
    same, mirrored = ((warped == x).all(axis=(1, 2, 3)) for x in (images, np.flip(images, axis)))
    assert (same ^ mirrored).all()
    assert 70 < mirrored.sum() < 130


def test_it_is_off_unless_training_and_draws_afresh_when_on():
    layer, images = RandomWarp(zoom=0.3, shift=0.2), noise(4, 8, 8, 3)
    assert np.array_equal(layer(images), images)
    assert not np.array_equal(layer(images, training=True), layer(images, training=True))


@pytest.mark.parametrize("side", [8, None])
def test_it_works_in_a_plain_model_that_is_saved_and_loaded(side, tmp_path):
    layers = [
        RandomWarp(zoom=0.3, rotate=9, seed=1),
        RandomJitter(0.2),
        RandomCutout(0.3),
        keras.layers.GlobalMaxPooling2D(),
    ]
    model = keras.Sequential([keras.Input((side, side, 3)), *layers, keras.layers.Dense(1)])
    model.compile("sgd", "mae", jit_compile=True)
    images = noise(10, 8, 8, 3)
    model.fit(images, np.zeros(10), batch_size=4, verbose=0)
    assert model.jit_compile  # RandomZoom would have switched it off
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert [x.get_config() for x in loaded.layers[:3]] == [x.get_config() for x in layers[:3]]
    np.testing.assert_allclose(loaded(images), model(images))
    assert not np.allclose(loaded(images, training=True), model(images))


@pytest.mark.parametrize("options", [{"zoom": 1}, {"shift": -0.1}, {"flip": "horizontl"}])
def test_a_bad_argument_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        RandomWarp(**options)
