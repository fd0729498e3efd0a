"""Training speed of `cnn` with flip and zoom, beside stock Keras. Each turn is a new process.

    python benchmarks/training.py [--side 64] [--images 1600] [--rounds 3]

fitgap's rate includes its scoring of train and dev, and its TensorBoard logs. Stock Keras only
trains. The first epoch, in which both trace their graphs, is left out.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

EPOCHS, BATCH_SIZE = 4, 32


def stock(images: np.ndarray, labels: np.ndarray, count: int, ends: list[float]) -> None:
    import keras
    from keras import layers

    stack = [layers.RandomFlip("horizontal"), layers.RandomZoom(0.3), layers.Rescaling(1 / 255)]
    for filters in (32, 64, 128):
        stack += [layers.Conv2D(filters, 3, padding="same", activation="relu")]
        stack += [layers.MaxPooling2D()]
    stack += [layers.Flatten(), layers.Dense(128, activation="relu"), layers.Dense(1)]
    model = keras.Sequential([keras.Input(images.shape[1:]), *stack])
    model.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True))
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(images[:count], labels[:count], BATCH_SIZE, EPOCHS, verbose=0, callbacks=[clock])


def fitgap(images: np.ndarray, labels: np.ndarray, count: int, ends: list[float]) -> None:
    from fitgap.framework import quiet_import
    from fitgap.settings import Recipe
    from fitgap.training.tensorboard import TensorBoardLog

    recipe = Recipe(reg=(), batch_size=BATCH_SIZE, epochs=EPOCHS, early_stop=False)
    trainer = quiet_import("fitgap.training.trainer").Trainer(images, labels, 2, [recipe], count)
    with tempfile.TemporaryDirectory() as folder:
        log = TensorBoardLog(Path(folder), trainer.architecture.layer_names)
        observers = [log.add_epoch, lambda *_: ends.append(time.perf_counter())]
        trainer.run(recipe, *np.split(np.arange(len(images)), [count]), 0, observers)
        log.close()


CONTENDERS = {"stock": stock, "fitgap": fitgap}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=64)
    parser.add_argument("--images", type=int, default=1600, help="for training; dev is a quarter")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--turn", choices=CONTENDERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.turn:
        shape = (options.images * 5 // 4, options.side, options.side, 3)
        images, ends = np.random.default_rng(0).integers(0, 256, shape, np.uint8), []
        CONTENDERS[options.turn](images, np.arange(len(images)) % 2, options.images, ends)
        print(options.images / np.median(np.diff(ends)))
        return

    def turn(name: str) -> float:
        command = [sys.executable, *sys.argv, "--turn", name]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)

    rates = np.array([[turn(name) for name in CONTENDERS] for _ in range(options.rounds)])
    for name, rate in zip(CONTENDERS, np.median(rates, axis=0), strict=True):
        print(f"{name}: {rate:,.0f} images a second")
    ratios = rates[:, 1] / rates[:, 0]
    print(f"ratio {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})")


if __name__ == "__main__":
    main()
