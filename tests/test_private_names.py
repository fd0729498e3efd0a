"""Each private name of a library that fitgap uses still means what it is taken to mean."""

import inspect

import keras
import numpy as np
import pytest

from fitgap.models.keras_internals import moments, sublayers, variable_index
from fitgap.training.device.hardware import tensorflow_memory
from support import needs_tensorflow


@pytest.mark.both_backends
def test_keras_lists_nested_layers_and_keeps_adams_moments_by_variable():
    inner = keras.layers.Dense(1)
    model = keras.Sequential([keras.Input((1,)), keras.Sequential([inner])])
    assert sublayers(model)[0] is model and inner in sublayers(model)

    adam = keras.optimizers.Adam()
    adam.apply([np.float32([[2]]), np.float32([3])], model.trainable_variables)
    assert variable_index(adam, inner.bias) == 1
    found = [float(each.numpy()[0]) for each in moments(adam, inner.bias)]
    assert found == pytest.approx([0.1 * 3, 0.001 * 9])


@needs_tensorflow
def test_tensorflow_says_how_much_memory_a_device_has():
    assert tensorflow_memory("CPU") > 0


@needs_tensorflow
def test_tfds_opens_each_download_through_one_function():
    from tensorflow_datasets.core.download import downloader

    assert [*inspect.signature(downloader._open_url).parameters] == ["url", "kwargs"]
    assert "_open_url(url" in inspect.getsource(downloader._Downloader)
