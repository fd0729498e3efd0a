"""What the host spends on training under the GPU's policy. It needs no card.

    python benchmarks/host_time.py

The network is nearly empty, so that all the time is the host's.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from contest import noise, turn

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

EMPTY = {"side": 2, "widths": [1, 1]}
EPOCHS, STREAMED = 2000, 50_000


def imitate_a_card() -> None:
    from fitgap.framework import quiet_imports

    with quiet_imports():
        from imitation import detect_as

        from fitgap.training.device.hardware import detect_hardware
    if not detect_hardware().is_gpu:
        detect_as("A100")


def epoch_milliseconds() -> float:
    """Through `fitgap.train`, so with its scoring, logs and checkpoints."""
    from contenders.ours import logged_rate

    import fitgap

    with tempfile.TemporaryDirectory() as out:
        empty = {"model": "logistic", "size": 2, "reg": "l2", "augment": "none"}
        fitgap.train(**empty, epochs=EPOCHS, min_steps=10**6, out=out)
        return 1000 / logged_rate(Path(out), images=1)


def study_rate() -> float:
    """What more repeats add is the work less its start and its compilation."""
    from contenders.ours import study

    study(1, epochs=1, **EMPTY, workers=1)
    few, many = (repeats / study(repeats, **EMPTY, workers=1) for repeats in (1, 5))
    return 4 / (many - few)


def streaming_rate() -> float:
    """Of 64 px images from the mapped store to the device, for a set that does not fit there."""
    from dataclasses import replace

    from fitgap.data.store import Rows
    from fitgap.models.architecture import Problem
    from fitgap.settings import Recipe
    from fitgap.training.device.policy import policy_for
    from fitgap.training.fitting import Workload
    from fitgap.training.trainer import Trainer

    recipe = Recipe(model="logistic", augment=(), epochs=4, early_stop=False, precision="float32")
    every, ends = np.arange(STREAMED), []
    with tempfile.NamedTemporaryFile() as file:
        noise(STREAMED, 64).tofile(file.name)
        images = Rows(np.memmap(file.name, np.uint8, "r", shape=(STREAMED, 64, 64, 3)), every)
        Trainer(
            Workload(images, every % 2, Problem((64, 64), 2), [recipe], STREAMED),
            lambda recipe: replace(policy_for(recipe), resident_bytes=0),
            observer=lambda *_: ends.append(time.perf_counter()),
        ).fit(recipe, every, every[:64], 0)
    return STREAMED / np.diff(ends).mean()


def main() -> None:
    with tempfile.TemporaryDirectory() as os.environ["FITGAP_CACHE"]:
        stock, _ = turn("stock.study", {"repeats": 1, "folds": 1, **EMPTY})
        imitate_a_card()
        from contenders.ours import study

        cold, warm = study(1, **EMPTY, workers=1), study_rate()
        epoch, streamed = epoch_milliseconds(), streaming_rate()
    print(f"An epoch takes {epoch:.1f} ms. Streaming gives {streamed:,.0f} images a second.")
    print(f"A study is {warm / stock:.0f}x the stock loop, or {cold / stock:.0f}x with its start.")


if __name__ == "__main__":
    main()
