"""Carves a share out of a set of images, class by class, keeping groups whole."""

import hashlib
from collections.abc import Sequence
from itertools import compress

import numpy as np

from fitgap.data.groups import members


def shuffled_groups(
    pool: np.ndarray, groups: np.ndarray, digests: Sequence[str], salt: str
) -> list[np.ndarray]:
    """Return the groups of `pool` in a random order that rests on their content alone.

    So renaming files changes nothing, and a new file leaves the order of the others as it was.
    """

    def rank(group: np.ndarray) -> bytes:
        return hashlib.sha256(f"{salt} {min(digests[image] for image in group)}".encode()).digest()

    return sorted((pool[found] for found in members(groups[pool])), key=rank)


def carve(
    groups: list[np.ndarray], labels: np.ndarray, fraction: float
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Take about `fraction` of each class from the front of `groups`. Return taken and left.

    A class that is in two groups or more is on both sides, where the groups allow.
    """
    sizes = np.bincount(labels[joined(groups)], minlength=labels.max(initial=0) + 1)
    target = np.maximum(1, np.round(fraction * sizes))
    taken, chosen = np.zeros_like(sizes), np.zeros(len(groups), bool)

    def empties_a_class(counts: np.ndarray) -> bool:
        return bool(((counts > 0) & (taken + counts == sizes)).any())

    for number, group in enumerate(groups):
        if (taken >= target).all():
            break
        counts = np.bincount(labels[group], minlength=len(sizes))
        # The change in the squared distance from the target, relative to each class's size.
        closer = (counts * (2 * (taken - target) + counts) / target).sum() < 0
        if closer and not empties_a_class(counts):
            chosen[number] = True
            taken += counts

    # A class whose groups all overshoot its target still gives up the smallest.
    if (taken == 0).any():
        for number in sorted(np.flatnonzero(~chosen).tolist(), key=lambda n: len(groups[n])):
            counts = np.bincount(labels[groups[number]], minlength=len(sizes))
            if counts[taken == 0].any() and not empties_a_class(counts):
                chosen[number] = True
                taken += counts
    return list(compress(groups, chosen)), list(compress(groups, ~chosen))


def deal_folds(groups: list[np.ndarray], labels: np.ndarray, count: int) -> list[np.ndarray]:
    """Cut `groups` into `count` stratified folds."""
    folds = []
    for remaining in range(count, 1, -1):
        taken, groups = carve(groups, labels, 1 / remaining)
        folds.append(joined(taken))
    return [*folds, joined(groups)]


def deal_evenly(groups: list[np.ndarray], labels: np.ndarray, count: int) -> list[np.ndarray]:
    """Deal `groups` into at most `count` folds. Unlike `deal_folds`, it suits the smallest class.

    From the largest group down, each goes to the fold that has least of its classes.
    """
    held, sizes = np.zeros((labels.max() + 1, count), int), np.zeros(count, int)
    folds: list[list[np.ndarray]] = [[] for _ in range(count)]
    for group in sorted(groups, key=len, reverse=True):
        number = np.lexsort((sizes, held[labels[group]].sum(axis=0)))[0]
        folds[number].append(group)
        np.add.at(held[:, number], labels[group], 1)
        sizes[number] += len(group)
    return [joined(fold) for fold in folds if fold]


def spread_sample(positions: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Return at most `count` of `positions`, evenly spaced through the classes."""
    if len(positions) <= count:
        return positions
    by_class = positions[np.argsort(labels[positions], kind="stable")]
    return by_class[np.linspace(0, len(positions) - 1, count).round().astype(int)]


def joined(groups: list[np.ndarray]) -> np.ndarray:
    """Return the images of `groups`, in ascending order."""
    return np.sort(np.concatenate([np.empty(0, int), *groups]))
