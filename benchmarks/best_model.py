"""`tune` with no option, from an empty cache and again after a change, beside fastai.

    python benchmarks/best_model.py DATA [SET ...] [--peer PYTHON]

Both get the same class folders. `--peer` is a Python that has fastai and timm.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import h5py
import numpy as np
from PIL import Image, ImageOps

HERE = Path(__file__).parent
CHANGED, PEER_SECONDS = 50, 720
# Runs the command, and notes how long the backbone's own batches took, with its loading.
TIMED_TUNE = """
import numpy, sys, time
from fitgap.framework import quiet_imports
from fitgap.scripts import tune
with quiet_imports():
    from fitgap.training.extraction import _Extractor
features, seconds = _Extractor.features, [0.0]
def timed(*arguments):
    began, found = time.perf_counter(), numpy.asarray(features(*arguments))
    seconds.append(time.perf_counter() - began)
    return found
_Extractor.features = timed
tune.main(sys.argv[1:])
print(sum(seconds))
"""


def save(images: np.ndarray, labels: np.ndarray, folder: Path) -> None:
    for number, (pixels, label) in enumerate(zip(images, labels.ravel(), strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / str(label) / f"{number}.png")


def course(data: Path, folder: Path) -> None:
    for split in ("train", "test"):
        with h5py.File(data / "catvnoncat" / f"{split}_catvnoncat.h5") as file:
            save(file[f"{split}_set_x"][:], file[f"{split}_set_y"][:], folder / split)


def cifar(data: Path, folder: Path) -> None:
    """Fifty training images of each class, and a hundred to test."""
    arrays = np.load(data / "cifar10_small.npz")
    for split, each in (("train", 50), ("test", 100)):
        labels = arrays[f"y_{split}"].ravel()
        first = np.concatenate([np.flatnonzero(labels == label)[:each] for label in set(labels)])
        save(arrays[f"x_{split}"][first], labels[first], folder / split)


def pets(data: Path, folder: Path) -> None:
    with zipfile.ZipFile(data / "pets.zip") as archive:
        archive.extractall(folder.parent)
    (folder / "validation").rename(folder / "test")


SETS = {"course": course, "cifar": cifar, "pets": pets}


def timed(*command: object, limit: float | None = None) -> tuple[float, float]:
    """Return the number that a process prints last, and the seconds that it took."""
    began = time.perf_counter()
    words = [*map(str, command)]
    done = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, timeout=limit)
    return float(done.stdout.split()[-1]), time.perf_counter() - began


def tune(title: str, folder: Path, out: Path) -> None:
    backbone, seconds = timed(sys.executable, "-c", TIMED_TUNE, "--data", folder, "--out", out)
    result = json.loads((out / "result.json").read_text())
    scores = (
        f"{result['dev']['accuracy']:.1%} out of fold, {result['test']['accuracy']:.1%} on test"
    )
    print(f"{title}: {scores}, {seconds:.0f} s, of which the backbone {backbone:.0f}", flush=True)


def fastai(python: str, folder: Path) -> None:
    script = HERE / "contenders/fastai_resnet.py"
    try:
        accuracy, seconds = timed(python, script, folder, limit=PEER_SECONDS)
        print(f"  fastai: {accuracy:.1%} on test, {seconds:.0f} s", flush=True)
    except subprocess.TimeoutExpired:
        print(f"  fastai: unfinished after {PEER_SECONDS} s", flush=True)


def add_and_relabel(folder: Path) -> None:
    """Add altered copies of some training images, and move as many to another class."""
    first, second, *_ = sorted((folder / "train").iterdir())
    for file in sorted(first.iterdir())[:CHANGED]:
        ImageOps.solarize(Image.open(file).convert("RGB"), 200).save(first / f"new{file.stem}.png")
        file.rename(second / f"moved{file.name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS, help=", ".join(SETS))
    parser.add_argument("--peer")
    parser.add_argument("--keep", type=Path, help="a new folder for the data, caches and runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = options.keep or Path(scratch)
        for name in options.sets:
            os.environ["FITGAP_CACHE"] = str(home / f"{name}-cache")
            SETS[name](options.data, folder := home / name)
            tune(name, folder, home / f"{name}-run")
            if options.peer:
                fastai(options.peer, folder)
            add_and_relabel(folder)
            tune(f"  after adding and relabelling {CHANGED}", folder, home / f"{name}-again")


if __name__ == "__main__":
    main()
