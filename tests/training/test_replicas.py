"""Data-parallel training on two logical devices, which need a process of their own."""

import pytest

from support import ROOT, python

pytestmark = pytest.mark.both_backends

CODE = """
import os, sys
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
sys.path.insert(0, sys.argv[1])
from fitgap.framework import quiet_imports
with quiet_imports():
    import keras
if keras.backend.backend() == "tensorflow":
    import tensorflow as tf
    two = [tf.config.LogicalDeviceConfiguration()] * 2
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], two)

from dataclasses import replace
import numpy as np
import fitgap
from fitgap.settings import Recipe
from fitgap.training.device.policy import policy_for
from support import tinted, trainer_for

def weights(recipe, images, labels, devices):
    every = np.arange(len(images))
    trainer = trainer_for(images, labels, [recipe], policy=policy_for(recipe, devices))
    return trainer.fit(recipe, every, every, 0).weights

# 23 images: an odd last batch.
plain = Recipe(
    widths=(4, 8), reg=("l2", "l1", "weight-average"), augment=("alternate-flip",),
    batch_size=8, epochs=3, early_stop=False, precision="float32",
)
one, two = (weights(plain, *tinted(23), devices) for devices in (1, 2))
for name in one:
    np.testing.assert_allclose(one[name], two[name], atol=1e-4)

# One step on two like images, one on each device. A unit's bias moves unless both drop it.
images, labels = np.full((2, 2, 2, 3), 200, np.uint8), np.zeros(2, int)
dropping = replace(
    plain, model="mlp", widths=(2000,), activation="tanh", reg=("dropout",), augment=(), epochs=1
)
assert 0.7 < np.mean(weights(dropping, images, labels, 2)["dense_1/bias"] != 0) < 0.8

# In float16, a step in which only the second device overflows is skipped by both.
from fitgap.training.device.replicas import Replicas, SharedLossScale
with Replicas(2).scope():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, dtype="mixed_float16")])
    model.compile(SharedLossScale(keras.optimizers.SGD(0.1)), "mae")
    before = model.get_weights()
    model.fit(np.array([[0.01], [1000.0]]), np.zeros(2), batch_size=2, shuffle=False, verbose=0)
np.testing.assert_equal(model.get_weights(), before)
assert model.optimizer.dynamic_scale.numpy() == model.optimizer.initial_scale / 2

options = {"devices": 2, "epochs": 20, "learning_rate": 0.01, "precision": "float16"}
run = fitgap.train(tinted(81), model="mlp", widths=32, **options, out=sys.argv[2])
assert run.result.dev.accuracy > 0.9

run = fitgap.train(tinted(81), model="fastnet", widths=8, devices=2, epochs=20, out=sys.argv[3])
print(run.result.machine.device[:3], run.result.dev.accuracy > 0.9)
"""


def test_two_devices_train_as_one_does_and_draw_apart(tmp_path):
    assert python(CODE, ROOT / "tests", tmp_path / "first", tmp_path / "second").endswith(
        "2 x True\n"
    )
