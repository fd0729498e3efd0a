import keras
import numpy as np
import pytest

from fitgap.errors import FitgapError
from support import tinted

export = pytest.importorskip("fitgap.serving.export")
IMAGES, _ = tinted(8)


def model_with(layer):
    layers = [keras.layers.Rescaling(1 / 255), layer, keras.layers.Flatten()]
    output = keras.layers.Dense(2, activation="softmax")
    return keras.Sequential([keras.Input((8, 8, 3), dtype="uint8"), *layers, output])


class AlwaysRandom(keras.layers.Layer):
    def call(self, inputs):
        return inputs * export.tf.random.uniform(())


@pytest.mark.parametrize(
    ("layer", "error", "message"),
    [(AlwaysRandom, 0, "second call"), (keras.layers.Identity, 0.01, "away from the network")],
)
def test_an_export_that_fails_its_check_is_not_kept(tmp_path, layer, error, message):
    model = model_with(layer())
    expected = np.array(model(IMAGES)) + error
    with pytest.raises(FitgapError, match=message):
        export.export_saved_model(model, "ab", tmp_path / "saved_model", IMAGES, expected, {})
    assert not list(tmp_path.iterdir())
