"""Does `tune`'s headline hold on new images, and does `review` find flipped labels?

    python benchmarks/honesty.py DATA [--backbone NAME]

It draws subsets of the training images of the pets and CIFAR-10, and never reads their test images.
The search for flipped labels is set beside cleanlab's, on the same features and folds.
"""

import argparse
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

from fitgap.data.collection import Collection, load_collection
from fitgap.data.relatives.shots import find_shots
from fitgap.jobs.networks import plain_features
from fitgap.models.hub import full_name
from fitgap.scoring.intervals import accuracy_interval, cross_validated_interval
from fitgap.scoring.suspects import doubts
from fitgap.settings import DataSettings
from fitgap.study import label_check
from fitgap.study.folds import Dealing, Fold, plan_even_folds
from fitgap.study.tuning.nested import FoldHeads, Nested, usual_folds

SETS, IMAGES = ("pets.zip", "cifar10_small.npz"), 2000
SIZES, SUBSETS, FLIPPINGS = (100, 250, 500), 14, 4


def subset(data: Collection, images: np.ndarray, size: int, seed: int) -> list[np.ndarray]:
    """Return some images, and the rest that have no relative among them."""
    pool, rest = np.split(np.random.default_rng([size, seed]).permutation(images), [size])
    return [np.sort(pool), rest[~np.isin(data.groups[rest], data.groups[pool])]]


def headline(data: Collection, features: np.ndarray, pool: np.ndarray, rest: np.ndarray) -> list:
    """Return the interval's hit, its width over Wilson's, and two errors on the rest."""
    folds = plan_even_folds(Dealing(0, usual_folds(len(pool)), 1), data, pool)
    heads, nested = FoldHeads(features, data.labels, len(data.classes), folds), Nested(folds)
    nested.consider(heads)
    is_right = nested.out_of_fold()[1].argmax(axis=1) == data.labels[pool]
    low, high = cross_validated_interval(is_right, data.groups[pool])
    answers = softmax(heads.logits(heads.choose())[rest], axis=1)
    accuracy = np.mean(answers.argmax(axis=1) == data.labels[rest])
    width = (high - low) / np.ptp(accuracy_interval(is_right.mean(), len(pool)))
    errors = (is_right.mean() - accuracy, answers.max(axis=1).mean() - accuracy)
    return [low <= accuracy <= high, width, *errors]


def two_heads(data: Collection, features: np.ndarray, pool: np.ndarray, rest: np.ndarray) -> list:
    """Return the accuracy on the rest and the seconds, of ridge and then of logistic regression."""
    labels, folds = data.labels, plan_even_folds(Dealing(0, 5, 1), data, pool)
    began, heads = time.perf_counter(), FoldHeads(features, labels, len(data.classes), folds)
    ridge = np.mean(heads.logits(heads.choose())[rest].argmax(axis=1) == labels[rest])
    between, rival = time.perf_counter(), LogisticRegressionCV(scoring="neg_log_loss", max_iter=300)
    theirs = np.mean(
        rival.fit(features[pool], labels[pool]).predict(features[rest]) == labels[rest]
    )
    return [ridge, between - began, theirs, time.perf_counter() - between]


def flips_found(data: Collection, features: np.ndarray, pool: np.ndarray, seed: int) -> list:
    """Return the share of flipped labels among as many first suspects: ours, then cleanlab's."""
    random, labels, classes = np.random.default_rng(seed), data.labels.copy(), len(data.classes)
    flipped = random.choice(pool, len(pool) // 10, replace=False)
    labels[flipped] = (labels[flipped] + random.integers(1, classes, len(flipped))) % classes
    folds = plan_even_folds(Dealing(0, label_check.FOLDS, 1), replace(data, labels=labels), pool)
    ours = -doubts(label_check.held_out_logits(features, labels, classes, folds), labels).surprise[
        pool
    ]
    theirs = [
        get_label_quality_scores(labels[pool], logistic(features, labels, folds, alpha)[pool])
        for alpha in (1, 300)  # its usual classifier, and one that is regularised to suit
    ]
    return [np.isin(pool[np.argsort(q)[: len(flipped)]], flipped).mean() for q in (ours, *theirs)]


def logistic(
    features: np.ndarray, labels: np.ndarray, folds: list[Fold], alpha: float
) -> np.ndarray:
    answers = np.zeros((len(labels), labels.max() + 1))
    for fold in folds:
        model = LogisticRegression(alpha=alpha, max_iter=300)
        model.fit(features[fold.train[1]], labels[fold.train[1]])
        answers[fold.scored] = model.predict_proba(features[fold.scored])
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--backbone")
    parser.add_argument("--sets", nargs="+", default=SETS)
    options = parser.parse_args()
    for name in options.sets:
        data = load_collection(DataSettings(data=str(options.data / name)), usual_side=224)
        images = np.flatnonzero(np.array(data.given_splits) == "train")[:IMAGES]
        found = plain_features(data, full_name(options.backbone), images)
        features = np.zeros((len(data.labels), found.shape[1]), np.float32)
        features[images], data = found, data.with_relatives(find_shots(found, images))

        cases = product(SIZES, range(SUBSETS))
        rows = np.array([headline(data, features, *subset(data, images, *c)) for c in cases])
        hits, widths, optimism, overconfidence = rows.T
        print(
            f"{name}: {hits.sum():.0f} of {len(rows)} intervals cover, at {widths.mean():.2f} "
            f"times Wilson's width (at most {widths.max():.2f}). Less the accuracy on the rest, "
            f"the headline is {optimism.mean():+.1%} and the confidence "
            f"{overconfidence.mean():+.1%} ({np.abs(overconfidence).mean():.1%} either way)."
        )
        rows = [
            two_heads(data, features, *subset(data, images, *c)) for c in product(SIZES, (0, 1))
        ]
        said = "  ridge {:.1%} in {:.2f} s; logistic regression {:.1%} in {:.2f} s"
        print(said.format(*np.mean(rows, axis=0)))
        for size in (500, IMAGES):
            pools = (subset(data, images, size, seed)[0] for seed in range(FLIPPINGS))
            shares = [flips_found(data, features, pool, seed) for seed, pool in enumerate(pools)]
            said = "  {} images: review finds {:.1%}; cleanlab {:.1%}, or {:.1%} regularised"
            print(said.format(size, *np.mean(shares, axis=0)), flush=True)


if __name__ == "__main__":
    main()
