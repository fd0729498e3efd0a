"""The main job, a study and every GPU row of docs/performance.md, within eight minutes.

    python benchmarks/gpu.py [--data DATA/catvnoncat] [--minutes 8] [--tiny]

It runs on either backend, and prints Markdown. Each contender has one turn, in a process of its
own, and one that is not installed or runs out of time is "not measured". With --tiny it only shows
that everything runs, on any machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from contest import turn
from PIL import Image
from speed import SCRIPTS, training_case

from fitgap.data.collection import load_collection
from fitgap.settings import DataSettings


@dataclass
class Bench:
    """Runs things until the deadline. No one of them may take over a fifth of the time."""

    scratch: Path
    seconds: float
    tiny: bool
    started: float = field(default_factory=time.monotonic)
    failures: list[str] = field(default_factory=list)

    @property
    def allowance(self) -> float:
        return max(0.1, min(self.seconds / 5, self.started + self.seconds - time.monotonic()))

    def rate(self, contender: str, **case: object) -> float:
        rate = float(np.squeeze(turn(contender, case, self.allowance)[0]))
        if np.isnan(rate) and contender.startswith(("ours.", "stock.", "tuned.")):
            self.failures.append(contender)
        return rate

    def command(self, name: str, options: list[str], result: str) -> tuple[dict | None, float]:
        """Return what a command saved in the file `result`, and the seconds that it took."""
        out, began = self.scratch / name, time.monotonic()
        words = [sys.executable, SCRIPTS / f"{name}.py", *options, "--out", out]
        try:
            subprocess.run(words, check=True, stdout=subprocess.DEVNULL, timeout=self.allowance)
        except subprocess.SubprocessError:
            self.failures.append(f"{name}.py")
            return None, np.nan
        return json.loads((out / result).read_text()), time.monotonic() - began


def against(ours: float, peers: dict[str, float]) -> str:
    if np.isnan(ours):
        return "not measured"
    ratios = (
        f"{name} not measured" if np.isnan(rate) else f"{ours / rate:.2f}x {name}"
        for name, rate in peers.items()
    )
    return f"{ours:,.0f} images a second: {', '.join(ratios)}"


def main_job(bench: Bench, data: list[str]) -> str:
    options = [*data, "--reg", "l2", *(["--epochs", "1"] if bench.tiny else [])]
    run, seconds = bench.command("train", options, "result.json")
    if run is None:
        return "not measured"
    machine = "{device}, {backend}, {precision}".format(**run["machine"])
    return f"{seconds:.0f} s and {run['dev']['accuracy']:.1%} on dev, on {machine}"


def whole_study(bench: Bench, data: list[str]) -> str:
    few = ["--epochs", "1", "--folds", "2", "--repeats", "1", "--arms", "l2", "--workers", "1"]
    study, seconds = bench.command("compare", [*data, *(few if bench.tiny else [])], "study.json")
    if study is None:
        return "not measured"
    arms = ", ".join(f"`{arm['name']}` {arm['accuracy']:.1%}" for arm in study["arms"])
    return f"{seconds:.0f} s. Held out: {arms}"


def flip_and_zoom(bench: Bench) -> str:
    shapes = [[4, 8] if bench.tiny else [1024, 64]]
    peers = {
        "stock": "stock.augment",
        "Kornia": "pytorch.kornia",
        "`grid_sample`": "pytorch.grid_sample",
        "a plain cast": "ours.cast",
    }
    ours = bench.rate("ours.augment", shapes=shapes)
    return against(ours, {name: bench.rate(each, shapes=shapes) for name, each in peers.items()})


def cnn_training(bench: Bench) -> str:
    case = training_case(bench.scratch, *((8, 16, 32) if bench.tiny else (64, 256, 12_800)))
    peers = {"stock": "stock.train", "tuned Keras": "tuned.train", "PyTorch": "pytorch.train"}
    ours = bench.rate("ours.train", **case)
    return against(ours, {name: bench.rate(each, **case) for name, each in peers.items()})


def default_study(bench: Bench) -> str:
    """The stock loop has time for only one of the five folds, which are equal work."""
    case = {"repeats": 1, "epochs": 1 if bench.tiny else None}
    ours = bench.rate("ours.study", **case)
    return against(ours, {"stock": bench.rate("stock.study", **case, folds=1)})


def fastnet_training(bench: Bench) -> str:
    case = training_case(bench.scratch, *((16, 8, 16) if bench.tiny else (32, 1024, 32_768)))
    ours = bench.rate("ours.train_fastnet", **case)
    return against(ours, {"airbench": bench.rate("airbench.train", **case, tuning="default")})


def prediction(bench: Bench, images: np.ndarray) -> str:
    (folder := bench.scratch / "photos" / "all").mkdir(parents=True)
    for number in range(8 if bench.tiny else 2000):
        photo = Image.fromarray(images[number % len(images)]).resize((450, 338))
        photo.save(folder / f"{number}.jpg")
    case = {"run": str(bench.scratch / "train"), "photos": str(folder.parent)}
    ours = bench.rate("ours.predict", **case)
    return against(ours, {"stock": bench.rate("stock.predict", **case)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="for the main job and the study; default: the sample")
    parser.add_argument("--minutes", type=float, default=8)
    parser.add_argument("--tiny", action="store_true")
    options = parser.parse_args()
    data = ["--data", options.data] if options.data else []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FITGAP_CACHE"] = f"{scratch}/cache"
        bench = Bench(Path(scratch), 60 * options.minutes - 10, options.tiny)
        images = load_collection(DataSettings(data=options.data)).images
        # What may take long, or compiles slowly, comes last.
        rows = {
            "`train.py --reg l2`": lambda: main_job(bench, data),
            "`compare.py`": lambda: whole_study(bench, data),
            "Prediction": lambda: prediction(bench, images),
            "Flip and zoom": lambda: flip_and_zoom(bench),
            "`cnn` training": lambda: cnn_training(bench),
            "The default study": lambda: default_study(bench),
            "`fastnet` training": lambda: fastnet_training(bench),
        }
        print("| Work | Measured |\n|---|---|")
        for work, measure in rows.items():
            print(f"| {work} | {measure()} |", flush=True)
    if bench.failures:
        sys.exit(f"These did not finish: {', '.join(bench.failures)}")


if __name__ == "__main__":
    main()
