"""Makers of test data, and ways to run the product."""

import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image

from fitgap.data.collection import load_collection
from fitgap.data.splits import check_splits, make_splits
from fitgap.models.architecture import Problem
from fitgap.scoring.metrics import score
from fitgap.settings import DataSettings, Recipe
from fitgap.training.device.policy import policy_for
from fitgap.training.fitting import Workload
from fitgap.training.trainer import Trainer

ROOT = Path(__file__).parent.parent
REAL_DATA = Path(os.environ.get("FITGAP_TEST_DATA", ROOT.parent / "shared" / "data"))

# Logistic regression by full-batch gradient descent, as a textbook has it.
PLAIN = Recipe(
    model="logistic",
    reg=(),
    augment=(),
    optimizer="sgd",
    initializer="zeros",
    batch_size=1000,
    early_stop=False,
    precision="float32",
)

needs_real_data = pytest.mark.skipif(
    not REAL_DATA.is_dir(), reason="no real data: set FITGAP_TEST_DATA (see docs/development.md)"
)
needs_tensorflow = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="needs the TensorFlow backend"
)


def compiled(function):
    if keras.backend.backend() == "jax":
        return pytest.importorskip("jax").jit(function)
    return pytest.importorskip("tensorflow").function(function, jit_compile=True)


def picture(seed, size=(40, 40)):
    """A smooth random image, unlike any from another seed."""
    blobs = np.random.default_rng(seed).integers(0, 256, (7, 7, 3), np.uint8)
    return Image.fromarray(blobs).resize(size, Image.Resampling.BICUBIC)


def write_pictures(root, paths, first_seed=0):
    for seed, path in enumerate(paths, first_seed):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        picture(seed).save(root / path, "PNG")
    return root


def numbered(*prefixes, count=5):
    return [f"{prefix}{number}.png" for prefix in prefixes for number in range(count)]


def tinted(count, classes=2, side=8, tint=40, seed=0):
    """Noise images and labels. Each class is a little brighter in its own channel."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    images = random.integers(0, 256 - tint, (count, side, side, 3))
    images[np.arange(count), :, :, labels % 3] += tint
    return images.astype(np.uint8), labels


def tiny_backbone(folder, seed=0):
    """A small random ResNet, saved as a keras-hub preset."""
    keras_hub = pytest.importorskip("keras_hub")
    keras.utils.set_random_seed(seed)
    keras_hub.models.ResNetBackbone([64], [3], [64], [1], [1], "basic_block").save_to_preset(folder)
    converter = keras_hub.layers.ResNetImageConverter(image_size=(16, 16), scale=1 / 64, offset=-2)
    converter.save_to_preset(folder)
    return folder


def workload(images, labels, recipes, train_count=None):
    problem = Problem(images.shape[1:3], max(2, int(labels.max()) + 1))
    return Workload(images, labels, problem, recipes, train_count or len(images))


def trainer_for(images, labels, recipes, train_count=None, policy=None, **options):
    return Trainer(
        workload(images, labels, recipes, train_count), lambda r: policy or policy_for(r), **options
    )


def scored(fit, labels, positions, exact=False):
    return score(fit.logits(positions, exact), labels[positions])


def strengths_for(architecture, l2=0.0, l1=0.0, dropout=0.0, max_norm=0.0):
    count = len(architecture.layer_names)
    per_layer = {"l2": (l2,) * count, "l1": (l1,) * count}
    rates = architecture.dropout_rates(dropout)
    return {**per_layer, "dropout": rates, "max_norm": max_norm, "weight_decay": 0.0}


def load(data, **options):
    return load_collection(DataSettings(data=str(data), **options))


def load_and_split(data, **options):
    settings = DataSettings(data=str(data), **options)
    collection = load_collection(settings)
    collection.check_trainable()
    splits = make_splits(collection, settings)
    check_splits(collection, splits)
    return collection, splits


def labels_by_path(collection):
    names = np.array(collection.classes)[collection.labels]
    return dict(zip(collection.paths, names.tolist(), strict=True))


def script(name, *arguments, **options):
    command = [sys.executable, str(ROOT / "scripts" / f"{name}.py"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout
