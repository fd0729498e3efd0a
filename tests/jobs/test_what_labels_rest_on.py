"""With the defaults, what a label rests on reaches the network, in training and ever after."""

import json

import imagecodecs
import numpy as np
import pytest

import fitgap
from support import needs_tensorflow, picture

pytestmark = pytest.mark.usefixtures("blank_charts")

QUICK = {"model": "logistic", "epochs": 20, "learning_rate": 0.01}


def scene(number, size):
    return np.array(picture(number, size)) // 4


def marked_near_one_end(number):
    """Strips that lie either way, so that they share no shape."""
    image = scene(number, (200, 20))
    image[:, 55:75] += number % 2 * np.uint8(190)
    return image if number % 4 < 2 else image.swapaxes(0, 1).copy()


def warm_spot(number):
    image = 29_000 + scene(number, (16, 16)).astype(np.uint16)
    image[6:10, 6:10] += number % 2 * np.uint16(100)
    return image


def dark(number):
    return ((warm_spot(number) - 29_000) // 16).astype(np.uint8)


@needs_tensorflow
@pytest.mark.parametrize("draw", [marked_near_one_end, warm_spot, dark])
def test_training_prediction_and_the_export_see_the_same(tmp_path, draw):
    import tensorflow as tf

    for number in range(80):
        (tmp_path / "set" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        imagecodecs.imwrite(tmp_path / "set" / "ab"[number % 2] / f"{number}.png", draw(number))
    run = fitgap.train(tmp_path / "set", **QUICK, size=16, augment="none", out=tmp_path / "run")
    answers = fitgap.predict(run, tmp_path / "set")
    assert run.result.dev.accuracy == 1
    assert answers.scores["seen in dev"].loss == pytest.approx(run.result.dev.loss, abs=1e-5)
    if draw is not marked_near_one_end:
        as_arrays = fitgap.predict(run, np.stack([draw(0), draw(1)]).astype(int)).probabilities
        as_files = fitgap.predict(run, [tmp_path / "set/a/0.png", tmp_path / "set/b/1.png"])
        assert np.array_equal(as_arrays, as_files.probabilities)
    serve = tf.saved_model.load(run.folder / "saved_model").signatures["encoded"]
    served = serve(files=tf.stack([tf.io.read_file(path) for path in answers.paths]))
    np.testing.assert_allclose(served["probabilities"], answers.probabilities, atol=1e-5)


def test_files_are_read_on_the_scale_of_the_arrays_that_were_trained_on(tmp_path):
    images = np.stack([warm_spot(number) for number in range(20)])
    run = fitgap.train(
        (images, np.arange(20) % 2), model="logistic", epochs=1, out=tmp_path / "run"
    )
    imagecodecs.imwrite(tmp_path / "one.png", images[0])
    answers = (
        fitgap.predict(run, each).probabilities for each in (images[0], tmp_path / "one.png")
    )
    assert np.array_equal(*answers)


def test_the_default_flip_is_left_out_for_arrows_and_the_choice_is_kept(tmp_path, capsys):
    images, labels = np.stack([scene(n, (8, 8)) for n in range(80)]), np.arange(80) % 2
    images[::2, :, :3] += 190
    images[1::2, :, -3:] += 190
    run = fitgap.train((images, labels), **QUICK, out=tmp_path / "run")
    assert run.settings.augment == ("zoom",) and run.result.dev.accuracy == 1
    for text in (capsys.readouterr().out, (run.folder / "report.html").read_text()):
        assert "Flips are off" in text
    assert fitgap.train((images, labels), **QUICK, out=run.folder).result == run.result

    few = {
        "model": "logistic",
        "epochs": 1,
        "folds": 2,
        "repeats": 1,
        "workers": 1,
        "arms": "augment",
    }
    for name, given, used in (("a", None, ["zoom"]), ("b", "flip,zoom", ["flip", "zoom"])):
        study = fitgap.compare((images, labels), **few, augment=given, out=tmp_path / name)
        assert list(study.arms[1].recipe.augment) == used
        assert json.loads((tmp_path / name / "settings.json").read_text())["augment"] == used
