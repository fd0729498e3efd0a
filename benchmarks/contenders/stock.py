"""Keras as its tutorials write it."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from contest import CNN_WIDTHS, STUDY_EPOCHS, STUDY_FOLDS, STUDY_IMAGES, epoch_rate
from keras import layers

ARMS = [
    {},
    {"l2": 0.008},
    {"l1": 1e-4},
    {"dropout": 0.5},
    {"augment": True},
    {"stop": True},
    {"l2": 0.008, "l1": 1e-4, "dropout": 0.5, "augment": True, "stop": True},
]


def augmentation() -> list[layers.Layer]:
    return [layers.RandomFlip("horizontal"), layers.RandomZoom(0.3)]


def cnn(
    shape: tuple[int, ...],
    widths: Sequence[int] = CNN_WIDTHS,
    augment: bool = False,
    classes: int = 2,
    **arm: Any,
) -> keras.Model:
    l1, l2 = arm.get("l1", 0), arm.get("l2", 0)
    penalty = {"kernel_regularizer": keras.regularizers.L1L2(l1, l2)} if l1 or l2 else {}
    stack = [*(augmentation() if augment else []), layers.Rescaling(1 / 255)]
    for filters in widths[:-1]:
        stack += [layers.Conv2D(filters, 3, padding="same", activation="relu", **penalty)]
        stack += [layers.MaxPooling2D()]
    stack += [layers.Flatten(), *([layers.Dropout(arm["dropout"])] if "dropout" in arm else [])]
    stack += [layers.Dense(widths[-1], activation="relu", **penalty)]
    stack += [layers.Dense(classes if classes > 2 else 1, **penalty)]
    model, losses = keras.Sequential([keras.Input(shape), *stack]), keras.losses
    loss = losses.SparseCategoricalCrossentropy if classes > 2 else losses.BinaryCrossentropy
    model.compile("adam", loss(from_logits=True))
    return model


def clock(ends: list[float]) -> keras.callbacks.Callback:
    return keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))


def train(data: str, side: int, images: int, batch: int, epochs: int) -> float:
    arrays, ends = np.load(data), []
    x, y = arrays["x_train"], arrays["y_train"]
    cnn((side, side, 3), augment=True).fit(x, y, batch, epochs, verbose=0, callbacks=[clock(ends)])
    return epoch_rate(images, ends)


def to_accuracy(data: str) -> list[float]:
    """Its accuracy on dev and on test, with flip, zoom and early stopping."""
    arrays = np.load(data)
    train, dev, test = ((arrays[f"x_{n}"], arrays[f"y_{n}"]) for n in ("train", "dev", "test"))
    model = cnn(train[0].shape[1:], augment=True, classes=int(train[1].max()) + 1)
    stop = keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True)
    model.fit(*train, 32, 100, 0, [stop], validation_data=dev)

    def accuracy(x: np.ndarray, y: np.ndarray) -> float:
        logits = model.predict(x, verbose=0)
        return float(np.mean(y == (logits.argmax(1) if logits.shape[1] > 1 else logits[:, 0] > 0)))

    return [accuracy(*dev), accuracy(*test)]


def study(
    repeats: int,
    epochs: int | None = None,
    folds: int = STUDY_FOLDS,
    side: int = 32,
    widths: Sequence[int] = CNN_WIDTHS,
) -> float:
    """The default arms, at fixed strengths and with a fixed limit on their epochs."""
    from fitgap.data.collection import load_collection
    from fitgap.settings import DataSettings

    sample, started = load_collection(DataSettings(size=side)), time.perf_counter()
    x, y, epochs = sample.images[:500], sample.labels[:500], epochs or STUDY_EPOCHS
    for repeat in range(repeats):
        order = np.random.default_rng(repeat).permutation(500)
        for fold in range(folds):
            scored, train = np.split(np.roll(order, 100 * fold), [100])
            dev = scored[:64]
            for arm in ARMS:
                model = cnn(x.shape[1:], widths, **arm)
                stop = keras.callbacks.EarlyStopping(patience=15, restore_best_weights=True)
                stopping, watched = [stop] * ("stop" in arm), (x[dev], y[dev])
                model.fit(x[train], y[train], 32, epochs, 0, stopping, validation_data=watched)
                model.predict(x[np.hstack([scored, train])], verbose=0)
    return STUDY_IMAGES * folds * epochs * repeats / (time.perf_counter() - started)


def predict(run: str, photos: str) -> float:
    started = time.perf_counter()
    model = keras.saving.load_model(f"{run}/model.keras")
    size = model.input_shape[1:3]
    if keras.backend.backend() == "tensorflow":
        files = keras.utils.image_dataset_from_directory(
            photos, None, image_size=size, shuffle=False, crop_to_aspect_ratio=True
        )
    else:  # that loader needs TensorFlow
        load = partial(keras.utils.load_img, target_size=size, keep_aspect_ratio=True)
        files = np.stack([load(file) for file in Path(photos).glob("*/*")])
    return len(model.predict(files, verbose=0)) / (time.perf_counter() - started)


def augment(shapes: list[list[int]]) -> list[float]:
    from contenders.ours import layer_rates

    return [
        layer_rates(keras.Sequential(augmentation()), [shape], xla=False)[0] for shape in shapes
    ]
