"""Accuracy of `--reg l2`, with every other option at its default.

python benchmarks/accuracy.py folds DATA    five-fold cross-validation of the training images
python benchmarks/accuracy.py seeds DATA    ten ordinary runs, scored on the test set
"""

import argparse
from collections.abc import Iterator

import numpy as np

from fitgap.data.collection import Collection, load_collection
from fitgap.data.source import split_role
from fitgap.data.splits import make_splits
from fitgap.data.stratify import carve, deal_folds, joined, shuffled_groups
from fitgap.framework import quiet_imports
from fitgap.jobs.networks import prepare_workload
from fitgap.scoring import metrics
from fitgap.settings import DataSettings, Recipe

Case = tuple[np.ndarray, np.ndarray, np.ndarray]  # train, dev, scored


def folds(data: Collection) -> Iterator[Case]:
    pool = np.flatnonzero([split_role(name) != "test" for name in data.given_splits])
    for repeat in range(2):
        groups = shuffled_groups(pool, data.groups, data.digests, f"repeat {repeat}")
        for fold in deal_folds(groups, data.labels, 5):
            rest = shuffled_groups(np.setdiff1d(pool, fold), data.groups, data.digests, str(fold))
            dev, train = carve(rest, data.labels, DataSettings.dev_fraction)
            yield joined(train), joined(dev), fold


def seeds(data: Collection) -> Iterator[Case]:
    for seed in range(10):
        splits = make_splits(data, DataSettings(seed=seed))
        yield splits.train, splits.dev, splits.test


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=["folds", "seeds"])
    parser.add_argument("data")
    options = parser.parse_args()
    data, recipe = load_collection(DataSettings(data=options.data)), Recipe(reg=("l2",))
    cases = list({"folds": folds, "seeds": seeds}[options.method](data))
    with quiet_imports():
        from fitgap.training.trainer import Trainer
    everything, most = np.arange(len(data.labels)), max(len(train) for train, *_ in cases)
    trainer = Trainer(prepare_workload(data, [recipe], everything, most))
    scores = []
    for seed, (train, dev, scored) in enumerate(cases):
        run = trainer.fit(recipe, train, dev, seed)
        score = metrics.score(run.logits(scored), data.labels[scored])
        scores.append((score.accuracy, score.balanced_accuracy))
        predicted = np.count_nonzero(np.sum(score.confusion, axis=0))
        print(f"{score.accuracy:.1%}, epoch {run.best_epoch}, {predicted} classes predicted")
    means, errors = np.mean(scores, axis=0), np.std(scores, axis=0, ddof=1) / len(scores) ** 0.5
    for name, mean, error in zip(("accuracy", "balanced"), means, errors, strict=True):
        print(f"{name} {mean:.1%} (standard error {error:.1%})")


if __name__ == "__main__":
    main()
