import keras
import numpy as np
import pytest
from publisher_features import FILE, probe

from fitgap.models import backbones
from fitgap.models.hub import BACKBONES

pytest.importorskip("keras_hub")


@pytest.mark.parametrize("name", BACKBONES.values())
def test_the_features_are_the_publishers_and_survive_fine_tuning_and_saving(name, tmp_path):
    try:
        backbones.locate(name)
    except backbones.ModelError:
        pytest.skip(f"{name} cannot be downloaded")
    twice = np.stack([probe()] * 2)  # TensorFlow can take a minute over a lone image
    pixels = keras.Input((96, 96, 3), dtype="uint8")
    model = keras.Model(pixels, backbones.features(name, pixels, "float32"))
    ours = np.array(model(twice))[0]
    assert np.corrcoef(ours, np.load(FILE)[name])[0, 1] > 0.995

    for weight in model.trainable_weights:
        weight.assign(weight * 0.9)
    model.save(tmp_path / "tuned.keras")
    both = (m(twice) for m in (model, keras.saving.load_model(tmp_path / "tuned.keras")))
    np.testing.assert_allclose(*both, atol=1e-4)
