"""From scratch: the stock tutorial's accuracy, and how soon PyTorch and fitgap reach as much.

    python benchmarks/time_to_accuracy.py DATA [cifar | pets] [--peer PYTHON]

Times are for whole processes, from an empty cache. `--peer` is a Python that has PyTorch.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from contest import turn
from speed import command

from fitgap.data.collection import load_collection
from fitgap.data.splits import make_splits
from fitgap.settings import DataSettings

SETS = {"cifar": ("cifar10_small.npz", "test"), "pets": ("pets.zip", "validation")}
# The peers do not search for altered copies either.
PLAIN = (
    "--reg none --augment alternate-flip --test-flips --no-early-stop --batch-size 64 "
    "--duplicates exact"
)
SHORT = {
    "cifar": f"{PLAIN} --widths 16,32,64 --epochs 2",
    "pets": f"{PLAIN} --widths 16,16,32,64 --epochs 3",
}


def write_arrays(settings: DataSettings, file: Path) -> None:
    """The peers get fitgap's splits, already decoded."""
    data = load_collection(settings)
    splits = make_splits(data, settings)
    roles = {role: getattr(splits, role) for role in ("train", "dev", "test")}
    np.savez(
        file,
        **{f"x_{role}": data.images[at] for role, at in roles.items()},
        **{f"y_{role}": data.labels[at] for role, at in roles.items()},
    )


def fastnet(data: DataSettings, options: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as os.environ["FITGAP_CACHE"]:
        out = Path(os.environ["FITGAP_CACHE"], "run")
        words = ["--data", data.data, "--test-split", data.test_split, *options.split()]
        seconds = command("train", "--model", "fastnet", *words, "--out", out)
        return json.loads((out / "result.json").read_text())["test"]["accuracy"], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--peer", default=sys.executable)
    options = parser.parse_args()
    said = "  {}: {:.1%} on test in {:.0f} s"
    for name in options.sets:
        print(name)
        file, test = SETS[name]
        data = DataSettings(data=str(options.data / file), test_split=test)
        with tempfile.TemporaryDirectory() as os.environ["FITGAP_CACHE"]:
            write_arrays(data, arrays := Path(os.environ["FITGAP_CACHE"], "arrays.npz"))
            (dev, accuracy), seconds = turn("stock.to_accuracy", {"data": str(arrays)})
            print(said.format(f"stock Keras ({dev:.1%} on dev)", accuracy, seconds), flush=True)
            case = {"data": str(arrays), "goal": dev}
            print(said.format("PyTorch", *turn("pytorch.to_accuracy", case, python=options.peer)))
        for more in (SHORT[name], ""):
            print(said.format(f"fastnet {more}", *fastnet(data, more)), flush=True)


if __name__ == "__main__":
    main()
