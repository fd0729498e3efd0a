"""Each quick way gives what the plain one does."""

from dataclasses import replace

import keras
import numpy as np
import pytest

from fitgap.explain import jacobian
from fitgap.models.network import TunableNetwork
from fitgap.models.plain import CNN
from fitgap.settings import Recipe
from fitgap.training.background import Background
from fitgap.training.device.policy import policy_for
from support import load, needs_tensorflow, strengths_for, tinted, trainer_for, write_pictures

IMAGES, LABELS = tinted(60, classes=3)
TRAIN, DEV = np.arange(40), np.arange(40, 60)
RECIPE = Recipe(widths=(4, 24), batch_size=8, epochs=2, early_stop=False, precision="float32")


def weights_after(recipe, recipes, **policy):
    trainer = trainer_for(IMAGES, LABELS, recipes, 40, replace(policy_for(recipe), **policy))
    return np.hstack([each.ravel() for each in trainer.fit(recipe, TRAIN, DEV, 0).weights.values()])


@pytest.mark.both_backends
def test_an_epoch_in_one_call_is_the_same_as_a_call_for_each_step():
    whole, apart = (weights_after(RECIPE, [RECIPE], pixels_per_call=n) for n in (2**28, 0))
    np.testing.assert_allclose(whole, apart, atol=1e-5)


@needs_tensorflow
def test_dropout_that_can_be_skipped_is_the_same_on_and_off():
    off = replace(RECIPE, reg=("l2",))
    for recipe in (RECIPE, off):
        shared, alone = weights_after(recipe, [RECIPE, off]), weights_after(recipe, [recipe])
        np.testing.assert_allclose(shared, alone, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_formed_jacobian_gives_the_same_products(monkeypatch, classes):
    keras.utils.set_random_seed(0)
    architecture = CNN((8, 8), classes, filters=(2,), units=(4,))
    network = TunableNetwork(architecture, [strengths_for(architecture)])
    network.start_afresh(None, 0, IMAGES)
    own, pull = (
        jacobian.Jacobian(network, IMAGES[:9]),
        np.random.default_rng(0).random((9, classes)),
    )
    formed = own.gram([1, 0, 4])(pull)
    monkeypatch.setattr(jacobian, "_MOST_ROWS", 0)
    np.testing.assert_allclose(formed, own.gram([1, 0, 4])(pull), rtol=1e-3, atol=1e-4)
    assert formed.any()


def test_processes_decode_as_threads_do(monkeypatch, tmp_path):
    paths = [f"{label}/{number}.png" for label in "ab" for number in range(20)]
    write_pictures(tmp_path / "set", paths)
    (tmp_path / "set" / "a" / "broken.png").write_bytes(b"not one")
    found = []
    for images in (1000, 5):
        monkeypatch.setattr("fitgap.data.parallel._IMAGES_FOR_A_PROCESS", images)
        monkeypatch.setenv("FITGAP_CACHE", str(tmp_path / str(images)))
        data = load(tmp_path / "set")
        found.append([data.images[:], data.digests, data.paths, data.skipped])
    np.testing.assert_equal(*found)


def test_background_jobs_keep_their_order_and_their_errors():
    done = []
    with pytest.raises(ZeroDivisionError), Background() as background:
        for number in range(20):
            background.do(done.append, number)
        background.do(divmod, 1, 0)
    assert done == [*range(20)]
