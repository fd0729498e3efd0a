"""fitgap, through the interfaces that users call. Its rates include all its scoring and saving."""

import struct
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import loading
import numpy as np
from contest import (
    CNN_WIDTHS,
    PRECISION,
    STUDY_EPOCHS,
    STUDY_FOLDS,
    STUDY_IMAGES,
    calls_a_second,
    epoch_rate,
    noise,
)

import fitgap
from fitgap.framework import quiet_imports
from fitgap.settings import Recipe

# tensorboardX loads PyTorch if it can, which only the peers need installed.
sys.modules["torch"] = None
import tensorboardX  # noqa: E402, F401

del sys.modules["torch"]


def train(
    data: str, side: int, images: int, batch: int, epochs: int, more: str = "--reg none"
) -> float:
    from fitgap.scripts.train import main

    options = f"--size {side} --batch-size {batch} --epochs {epochs} --no-early-stop {more}"
    with tempfile.TemporaryDirectory() as out:
        main(["--data", data, *options.split(), "--precision", PRECISION, "--out", out])
        return logged_rate(Path(out), images)


def train_fastnet(**case: Any) -> float:
    recipe = "--model fastnet --widths 64,256,256 --reg none --augment alternate-flip,shift"
    return train(**case, more=recipe)


def train_from_python(data: str, side: int, images: int, batch: int, epochs: int) -> float:
    options = {
        "reg": "none",
        "size": side,
        "batch_size": batch,
        "epochs": epochs,
        "early_stop": False,
        "precision": PRECISION,
    }
    with tempfile.TemporaryDirectory() as out:
        return logged_rate(fitgap.train(dict(np.load(data)), **options, out=out).folder, images)


def logged_rate(folder: Path, images: int) -> float:
    """From the run's log, which is read by hand because a GPU machine may lack TensorBoard."""
    from tensorboardX.proto.event_pb2 import Event

    (file,) = folder.glob("tensorboard/dev/*")
    log, at, ends = file.read_bytes(), 0, []
    while at < len(log):  # each record is a length, its checksum, an event and its checksum
        (length,) = struct.unpack_from("<Q", log, at)
        event = Event.FromString(log[at + 12 : at + 12 + length])
        ends += [event.wall_time for value in event.summary.value if value.tag == "loss"]
        at += 16 + length
    return epoch_rate(images, ends)


def study(
    repeats: int,
    epochs: int | None = None,
    side: int = 32,
    widths: Sequence[int] = CNN_WIDTHS,
    workers: int | None = None,
) -> float:
    from fitgap.scripts.compare import main

    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        epochs = epochs or STUDY_EPOCHS
        fixed = f"--repeats {repeats} --epochs {epochs} --l2 0.008 --l1 0.0001 --dropout 0.5"
        network = f"--size {side} --widths {','.join(map(str, widths))} --precision {PRECISION}"
        more = ["--workers", str(workers)] if workers else []
        main([*fixed.split(), *network.split(), *more, "--out", out])
        shown = STUDY_IMAGES * STUDY_FOLDS * epochs * repeats
        return shown / (time.perf_counter() - started)


def predict(run: str, photos: str) -> float:
    with quiet_imports():
        import fitgap.jobs.predict
        import fitgap.serving.prediction
    started = time.perf_counter()
    return len(fitgap.predict(run, photos).paths) / (time.perf_counter() - started)


def prediction_limit(run: str, photos: str) -> float:
    """JPEG decoding on every core, and then the float32 network, with nothing else."""
    with quiet_imports():
        import keras
    model = keras.saving.load_model(f"{run}/model.keras")
    side, count = model.input_shape[1], len([*Path(photos).glob("*/*")])
    batch = noise(128, side)
    network = len(batch) * calls_a_second(lambda: model.predict_on_batch(batch))
    return 1 / (loading.limit(photos, side) / count + 1 / network)


def augment(shapes: list[list[int]]) -> list[float]:
    with quiet_imports():
        from fitgap.augment import RandomWarp
    return layer_rates(RandomWarp(zoom=0.3), shapes, xla=True)  # as the training step compiles it


def cast(shapes: list[list[int]]) -> list[float]:
    """The limit for any augmentation."""
    with quiet_imports():
        from fitgap.augment import RandomWarp
    return layer_rates(RandomWarp(), shapes, _policy().xla, training=False)


def layer_rates(
    layer: Any, shapes: list[list[int]], xla: bool, training: bool = True
) -> list[float]:
    """Of a compiled Keras layer, on images that are on the device already."""
    with quiet_imports():
        import keras
    rates = []
    for count, side in shapes:
        images = keras.ops.convert_to_tensor(noise(count, side))
        layer(images)
        state = [variable.value for variable in layer.non_trainable_variables]

        def apply(state: list[Any], images: Any) -> Any:
            return layer.stateless_call([], state, images, training=training)[0]

        rates.append(count * calls_a_second(_compiled(apply, xla, state, images)))
    return rates


def matrix_products(side: int) -> float:
    """The limit for training `cnn`: the images a second if all its arithmetic were one product."""
    with quiet_imports():
        import keras
    policy = _policy()
    size = 8192 if policy.device.startswith("GPU") else 1536
    matrix = keras.ops.cast(keras.random.normal((size, size)), policy.precision)
    multiplications = size**3 * calls_a_second(_compiled(keras.ops.matmul, False, matrix, matrix))
    first, *rest = (864 * side**2, 18_432 * side**2 / 4, 73_728 * side**2 / 16, 256 * side**2)
    # Forward, then gradients for the kernel and the input. The pixels need no gradient.
    return multiplications / (2 * first + 3 * sum(rest))


def _policy() -> Any:
    with quiet_imports():
        from fitgap.training.device.policy import policy_for
    return policy_for(Recipe(precision=PRECISION))


def _compiled(function: Callable[..., Any], xla: bool, *inputs: Any) -> Callable[[], object]:
    if _policy().backend == "jax":
        import jax

        jitted = jax.jit(function)
        return lambda: jitted(*inputs).block_until_ready()
    import tensorflow as tf

    traced = tf.function(function, jit_compile=xla, autograph=False)
    return lambda: (traced(*inputs), tf.test.experimental.sync_devices())
