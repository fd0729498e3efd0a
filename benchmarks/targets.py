"""The best accuracy on each real set, from scratch and pretrained: the mean of three seeds.

    python benchmarks/targets.py DATA_FOLDER [ROW ...]

The cache starts empty, so the first seed's time includes decoding and any backbone's features.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SCRIPTS = Path(__file__).parent.parent / "scripts"
SEEDS = 3
GENTLE = (
    "--model fastnet --reg label-smoothing --augment alternate-flip,zoom,shift,jitter "
    "--test-flips --no-early-stop"
)
STRONG = f"{GENTLE} --label-smoothing 0.2 --zoom 0.2 --jitter 0.6 --batch-size 64"
PRETRAINED = "--model pretrained"
PETS = "--data {data}/pets.zip --test-split validation"
FEW, ALL = "--data {scratch}/cifar50.npz", "--data {data}/cifar10_small.npz"
COURSE = "--data {data}/catvnoncat --model logistic --repeats 3"
# A dev set that stops nothing can be small.
ROWS = {
    "course-scratch": f"{COURSE} --arm 'best: {GENTLE} --epochs 60'",
    "course-pretrained": f"{COURSE} --arm 'best: {PRETRAINED} --reg l2,dropout --early-stop'",
    "pets-scratch": f"{PETS} --dev-fraction 0.04 {STRONG} --epochs 30",
    "pets-pretrained": f"{PETS} {PRETRAINED}",
    "cifar50-scratch": f"{FEW} --dev-fraction 0.04 {STRONG} --epochs 150",
    "cifar50-pretrained": f"{FEW} {PRETRAINED}",
    "cifar-scratch": f"{ALL} --dev-fraction 0.04 {STRONG} --epochs 20",
}


def write_fifty_a_class(source: Path, destination: Path) -> None:
    arrays = dict(np.load(source))
    labels = arrays["y_train"].ravel()
    first = np.concatenate([np.flatnonzero(labels == label)[:50] for label in set(labels)])
    np.savez(
        destination, **arrays | {"x_train": arrays["x_train"][first], "y_train": labels[first]}
    )


def run(options: list[str], out: Path) -> tuple[float, float]:
    """The held-out accuracy, and the seconds that the whole command took."""
    is_study, started = "--arm" in options, time.perf_counter()
    script = SCRIPTS / ("compare.py" if is_study else "train.py")
    command = [sys.executable, script, *options, "--out", out]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - started
    if is_study:
        return json.loads((out / "study.json").read_text())["arms"][-1]["accuracy"], seconds
    return json.loads((out / "result.json").read_text())["test"]["accuracy"], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", default=ROWS, help=", ".join(ROWS))
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FITGAP_CACHE"] = f"{scratch}/cache"
        write_fifty_a_class(chosen.data / "cifar10_small.npz", Path(scratch, "cifar50.npz"))
        for name in chosen.rows:
            options = [w.format(data=chosen.data, scratch=scratch) for w in shlex.split(ROWS[name])]
            seeds = range(1 if "--arm" in options else SEEDS)  # a study's repeats are its seeds
            runs = [run([*options, f"--seed={n}"], Path(scratch, f"{name}-{n}")) for n in seeds]
            each = ", ".join(f"{accuracy:.1%} in {seconds:.0f} s" for accuracy, seconds in runs)
            print(f"{name}: {np.mean(runs, axis=0)[0]:.1%} ({each})", flush=True)


if __name__ == "__main__":
    main()
