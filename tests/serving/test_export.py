import keras
import numpy as np
import pytest

from fitgap.data.decoding import Framing
from fitgap.errors import FitgapError
from fitgap.models.plain import Logistic
from fitgap.serving.answering import answering_model
from fitgap.training.batches import in_padded_batches
from support import tinted

export = pytest.importorskip("fitgap.serving.formats.saved_model")
IMAGES, _ = tinted(8)
FRAMING = Framing((8, 8))


def model_with(layer):
    layers = [keras.layers.Rescaling(1 / 255), layer, keras.layers.Flatten()]
    output = keras.layers.Dense(2, activation="softmax")
    model = keras.Sequential([keras.Input((8, 8, 3), dtype="uint8"), *layers, output])
    return answering_model(model, Logistic((8, 8), 2), None)


def answers(model):
    return model(IMAGES)["probabilities"].numpy()


class AlwaysRandom(keras.layers.Layer):
    def call(self, inputs):
        return inputs * export.tf.random.uniform(())


@pytest.mark.parametrize(
    ("layer", "error", "message"),
    [(AlwaysRandom, 0, "second call"), (keras.layers.Identity, 0.01, "away from the network")],
)
def test_an_export_that_fails_its_check_is_not_kept(tmp_path, layer, error, message):
    model = model_with(layer())
    expected = answers(model) + error
    with pytest.raises(FitgapError, match=message):
        export.export_saved_model(
            model, "ab", tmp_path / "saved_model", IMAGES, expected, {}, FRAMING
        )
    assert not list(tmp_path.iterdir())


def test_an_export_that_reads_a_file_otherwise_is_not_kept(tmp_path, monkeypatch):
    model = model_with(keras.layers.Identity())
    model.trainable_weights[0].assign(np.tile([0.05, -0.05], (192, 1)))
    monkeypatch.setattr(export, "decode", lambda file, *_: export.tf.zeros((8, 8, 3), "uint8"))
    files = {"mine.png": export.tf.io.encode_png(IMAGES[0]).numpy()}
    with pytest.raises(FitgapError, match=r"for mine\.png"):
        export.export_saved_model(
            model, "ab", tmp_path / "out", IMAGES, answers(model), files, FRAMING
        )
    assert not list(tmp_path.iterdir())


class RefusesALoneImage(keras.layers.Layer):
    def call(self, inputs):
        export.tf.debugging.assert_greater(export.tf.shape(inputs)[0], 1)
        return inputs


def test_one_image_gets_one_answer_but_never_reaches_the_network_alone(tmp_path):
    model = model_with(RefusesALoneImage())
    expected = answers(model)
    export.export_saved_model(model, "ab", tmp_path / "out", IMAGES[:1], expected[:1], {}, FRAMING)
    (alone,) = in_padded_batches(model, IMAGES[:1], width=1)
    np.testing.assert_allclose(alone["probabilities"], expected[:1], atol=1e-6)
