"""Deals the folds of a cross-validation, keeping relatives together."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.relatives import groupings, groups_per_class, workable_groups
from fitgap.data.stratify import carve, deal_evenly, deal_folds, joined, shuffled_groups
from fitgap.errors import FitgapError

_FEWEST_NESTED = 3  # one to score, one to choose on and one to fit


@dataclass(frozen=True)
class Fold:
    """What all arms share. `seed` sets their starting weights, batch order and random draws.

    Attributes:
        train: the training images for each fraction of the learning curve, and for 1.
        dev: empty in a study, which trains on all that it does not score.
    """

    repeat: int
    number: int
    train: dict[float, np.ndarray]
    dev: np.ndarray
    scored: np.ndarray
    seed: int

    @property
    def name(self) -> str:
        return f"repeat{self.repeat + 1}-fold{self.number + 1}"


class Dealing(NamedTuple):
    """How to deal. `fractions` are those of a learning curve."""

    seed: int
    folds: int
    repeats: int
    dev_fraction: float = 0.0
    fractions: Sequence[float] = ()


def plan_folds(dealing: Dealing, collection: Collection, pool: np.ndarray) -> list[Fold]:
    """Deal the folds. Guessed relatives are parted only if no folds can be made otherwise."""
    needs = (3, max(3, dealing.folds))  # groups in a class: for one fold's sides, or every fold
    *guessed, certain = groupings(collection.relatives, collection.labels, pool, *needs)
    for groups in guessed:
        with suppress(FitgapError):
            return _deal(dealing, collection, groups, pool)
    return _deal(dealing, collection, certain, pool)


def plan_even_folds(dealing: Dealing, collection: Collection, pool: np.ndarray) -> list[Fold]:
    """Deal folds that need not each hold every class. Dropped images are scored, but not fitted."""
    labels, kept = collection.labels, pool[collection.is_kept[pool]]
    groups = workable_groups(collection.relatives, labels, pool, _FEWEST_NESTED)
    if (found := len(np.unique(groups[kept]))) < _FEWEST_NESTED:
        raise FitgapError(
            f"Cross-validation needs {_FEWEST_NESTED} independent images or groups, and there are "
            f"only {found}. audit.py shows which are related."
        )
    if groups_per_class(groups, labels, kept).max() < 2:
        raise FitgapError(
            "No class has two independent images or groups, so none can be held out. Add images."
        )
    folds, none = [], np.empty(0, int)
    for repeat in range(dealing.repeats):
        shuffled = shuffled_groups(kept, groups, collection.digests, str((dealing.seed, repeat)))
        dealt = deal_evenly(shuffled, labels, dealing.folds)
        fold_of = np.arange(groups.max() + 1) % len(dealt)  # for a group that is dropped whole
        for number, images in enumerate(dealt):
            fold_of[groups[images]] = number
        for number, images in enumerate(dealt):
            train, scored = np.setdiff1d(kept, images), pool[fold_of[groups[pool]] == number]
            folds.append(Fold(repeat, number, {1: train}, none, scored, dealing.seed))
    return folds


def fingerprint(folds: list[Fold], collection: Collection) -> str:
    """Return the fingerprint of every side of every fold."""
    sides = (side for fold in folds for side in (*fold.train.values(), fold.dev, fold.scored))
    return collection.fingerprint(*sides)


def largest_train_count(folds: list[Fold]) -> int:
    """Return the number of training images in the fold that has most."""
    return max(len(fold.train[1]) for fold in folds)


def _deal(
    dealing: Dealing, collection: Collection, groups: np.ndarray, pool: np.ndarray
) -> list[Fold]:
    labels = collection.labels

    def shuffled(images: np.ndarray, *salt: int) -> list[np.ndarray]:
        return shuffled_groups(images, groups, collection.digests, str(salt))

    folds = []
    for repeat in range(dealing.repeats):
        dealt = deal_folds(shuffled(pool, dealing.seed, repeat), labels, dealing.folds)
        for number, scored in enumerate(dealt):
            identity = (dealing.seed, repeat, number)
            dev, train = list[np.ndarray](), [np.setdiff1d(pool, scored)]
            if dealing.dev_fraction or dealing.fractions:
                train = shuffled(train[0], *identity)
            if dealing.dev_fraction:
                dev, train = carve(train, labels, dealing.dev_fraction)
            subsets = {part: joined(carve(train, labels, part)[0]) for part in dealing.fractions}
            seed = int(np.random.SeedSequence(identity).generate_state(1)[0])
            fold = Fold(repeat, number, {**subsets, 1: joined(train)}, joined(dev), scored, seed)
            _check_fold(fold, dealing, collection, groups, pool)
            folds.append(fold)
    return folds


def _check_fold(
    fold: Fold, dealing: Dealing, collection: Collection, groups: np.ndarray, pool: np.ndarray
) -> None:
    labels = collection.labels
    missing = set(labels[pool]) - set(labels[fold.train[1]])
    lacks_dev = dealing.dev_fraction and not len(fold.dev)
    if missing or lacks_dev or not all(map(len, (fold.scored, *fold.train.values()))):
        rarest = min(missing, default=np.bincount(labels[pool]).argmin())
        found = len(set(groups[pool[labels[pool] == rarest]]))
        raise FitgapError(
            f"Class {collection.classes[rarest]} is too small for {dealing.folds} folds: it has "
            f"only {found} independent images or groups. Add images, or try other --folds."
        )
