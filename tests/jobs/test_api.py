from dataclasses import replace

import keras
import numpy as np
import pytest
from keras import layers

import fitgap
from fitgap.settings import CompareSettings
from fitgap.settings.options import from_python
from support import tinted

pytestmark = [pytest.mark.both_backends, pytest.mark.usefixtures("blank_charts", "no_saved_model")]

IMAGES, NUMBERS = tinted(90, classes=3, tint=90)
LABELS = np.array(["red", "green", "blue"], object)[NUMBERS]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def own_network(outputs=3):
    keras.utils.set_random_seed(0)
    frozen = keras.Sequential([keras.Input((8, 8, 3)), layers.Conv2D(6, 3)], name="base")
    frozen.trainable = False
    scaling = layers.Normalization()
    scaling.adapt(IMAGES)
    return keras.Sequential(
        [
            keras.Input((8, 8, 3)),
            scaling,
            frozen,
            layers.Flatten(),
            layers.Dropout(0.1),
            layers.Dense(32, "relu", kernel_regularizer=keras.regularizers.L2(1e-3), name="hidden"),
            layers.Dense(outputs, "softmax", name="last"),
        ]
    )


def test_options_are_read_as_people_write_them():
    options = {"reg": "l2,l1", "l2": np.float32(0.5), "augment": "none", "widths": np.array([4, 8])}
    assert from_python(CompareSettings, options | {"arm": "a: --reg l2,l1"}) == CompareSettings(
        reg=("l2", "l1"), l2=(0.5,), augment=(), widths=(4, 8), arm=("a: --reg l2,l1",)
    )
    for bad, message in (({"epoch": 1}, "no option epoch"), ({"reg": "l3"}, "l3")):
        with pytest.raises(fitgap.FitgapError, match=message):
            fitgap.train(**bad)


def test_a_users_network_is_trained_afresh_on_arrays_and_left_untouched():
    network = own_network()
    before = network.get_weights()
    run = fitgap.train((IMAGES, LABELS), network=network, reg="l1,dropout", l1=0.01, epochs=60)
    assert run.result.dev.accuracy > 0.9 and run.result.zero_weight_share > 0.3
    assert run.result.strengths["dropout"][0] == 0.5
    np.testing.assert_equal(network.get_weights(), before)
    trained = run.load_model().get_layer("network")
    np.testing.assert_equal(trained.get_layer("base").get_weights(), before[3:5])
    assert trained.get_layer("hidden").kernel_regularizer.l2 == pytest.approx(1e-3)
    scores = fitgap.predict(run, (IMAGES, LABELS)).scores
    assert scores["seen in train"].loss == pytest.approx(run.result.train.loss, abs=1e-4)
    assert scores["seen in dev"].loss == pytest.approx(run.result.dev.loss, abs=1e-4)
    assert fitgap.predict(run, IMAGES[0]).labels == fitgap.predict(run, IMAGES).labels[:1]
    assert [layer.name for layer in fitgap.explain(run).runs[0].layers] == ["hidden", "last"]


def test_a_study_of_a_users_network_owes_nothing_to_its_trained_weights():
    network, studies = own_network(), []
    for _ in range(2):
        network.save("mine.keras")
        options = {"arms": "dropout", "epochs": 3, "folds": 2, "repeats": 1, "workers": 1}
        studies.append(fitgap.compare({"x": IMAGES, "y": LABELS}, network="mine.keras", **options))
        network.get_layer("hidden").kernel.assign(np.ones((216, 32)))
    assert studies[0].arms[1].loss == studies[1].arms[1].loss != studies[0].arms[0].loss


def test_a_run_knows_its_network_when_it_is_made_again_and_when_it_is_edited():
    options = {"data": (IMAGES, LABELS), "epochs": 1}
    runs = [fitgap.train(network=own_network(), out="run", **options) for _ in range(2)]
    assert runs[0].result == runs[1].result
    own_network().save("mine.keras")
    fitgap.train(network="mine.keras", out="from a file", **options)
    own_network(outputs=5).save("mine.keras")
    with pytest.raises(fitgap.FitgapError, match="--network file"):
        fitgap.train(network="mine.keras", out="from a file", **options)


def test_a_network_that_does_not_fit_the_data_is_named():
    with pytest.raises(fitgap.FitgapError, match="5 outputs, and the data 3 classes"):
        fitgap.train((IMAGES, LABELS), network=own_network(outputs=5))
    with pytest.raises(fitgap.FitgapError, match="give --size"):
        fitgap.train((IMAGES, LABELS), network=own_network(), size=9)


def test_a_run_is_explained_after_its_network_file_has_gone(tmp_path):
    own_network().save("mine.keras")
    run = fitgap.train((IMAGES, LABELS), network="mine.keras", epochs=1)
    (tmp_path / "mine.keras").unlink()
    assert fitgap.explain(run, images=4).curvature.effective_parameters > 0


@pytest.mark.parametrize("form", [list, lambda names: np.array(names, object)])
def test_a_missing_label_is_no_class(form):
    found = fitgap.audit((IMAGES, form([None, np.nan, b"blue", *LABELS[3:]])))
    assert (found.classes, found.count) == (("blue", "green", "red"), 88)
    with pytest.raises(fitgap.FitgapError, match="differ in size"):
        fitgap.audit((form([IMAGES[0], IMAGES[1, :4]]), LABELS[:2]))


@pytest.mark.parametrize(
    ("scaled", "lowest", "highest"),
    [
        (lambda x: x / 127.5 - 1, 140, 255),
        (lambda x: x.astype(float), 0, 20),
        (lambda x: x.astype(np.uint16) * 257, 0, 1),
    ],
)
def test_a_bright_or_dark_array_is_read_on_the_scale_of_training(scaled, lowest, highest):
    run = fitgap.train((scaled(IMAGES), LABELS), model="logistic", epochs=5)
    image = IMAGES[0].clip(lowest, highest)
    ours, plain = (fitgap.predict(run, x).probabilities for x in (scaled(image), image))
    assert np.array_equal(ours, plain)


def test_config_starts_from_an_earlier_jobs_settings():
    first = fitgap.train((IMAGES, LABELS), model="logistic", reg="none", epochs=2)
    assert fitgap.train(config=first.folder, seed=1).settings == replace(first.settings, seed=1)
