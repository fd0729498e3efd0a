"""How much quicker the default backbone is in int8, and whether any label changes.

    python benchmarks/int8.py DATA

A head is fitted on each kind of features of some training images, and answers for the others.
"""

import argparse
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from fitgap.data.collection import Collection, load_collection
from fitgap.jobs.int8_features import BACKBONE
from fitgap.jobs.networks import plain_features
from fitgap.settings import DataSettings
from fitgap.study.folds import Dealing, plan_even_folds
from fitgap.study.tuning.nested import FoldHeads

SETS, IMAGES, FITTED, DRAWS = ("cifar10_small.npz", "pets.zip"), 1200, 500, 5


def measure(path: Path) -> None:
    data = load_collection(DataSettings(data=str(path)), usual_side=224)
    random = np.random.default_rng(0)
    images = random.choice(np.flatnonzero(np.array(data.given_splits) == "train"), IMAGES, False)
    kinds = []
    for each in (data, replace(data, in_int8={BACKBONE: images})):
        began, found = time.perf_counter(), plain_features(each, BACKBONE, images)
        print(f"{path.name}: {IMAGES / (time.perf_counter() - began):.1f} a second, start included")
        kinds.append(np.zeros((len(data.labels), found.shape[1]), np.float32))
        kinds[-1][images] = found
    exact, int8 = kinds
    rows = []
    for _ in range(DRAWS):
        pool, rest = np.split(random.permutation(images), [FITTED])
        plain, exported, held_out = (
            answers(data, np.sort(pool), rest, *each)
            for each in ((exact, exact), (int8, exact), (int8, int8))
        )
        truth = data.labels[rest]
        pairs = (exported, plain), (held_out, plain), (plain, truth), (exported, truth)
        rows.append([np.mean(one == other) for one, other in pairs])
    said = "  same label: {:.2%} exported, {:.2%} held out. Accuracy {:.2%}, and {:.2%} from int8"
    print(said.format(*np.mean(rows, axis=0)), flush=True)


def answers(
    data: Collection, pool: np.ndarray, rest: np.ndarray, fitted: np.ndarray, shown: np.ndarray
) -> np.ndarray:
    """Return the labels for the `shown` features of `rest`, from a head on the `fitted` ones."""
    features, folds = fitted.copy(), plan_even_folds(Dealing(0, 10, 1), data, pool)
    features[rest] = shown[rest]
    heads = FoldHeads(features, data.labels, len(data.classes), folds)
    return heads.logits(heads.choose())[rest].argmax(axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", help="a folder for the cache")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FITGAP_CACHE"] = options.keep or scratch
        for name in SETS:
            measure(options.data / name)
