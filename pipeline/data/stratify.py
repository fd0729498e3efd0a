"""Carves a share out of a set of images, class by class, keeping groups whole."""

import hashlib
from collections.abc import Sequence

import numpy as np

from fitgap.data.groups import members


def shuffled_groups(
    pool: np.ndarray, groups: np.ndarray, digests: Sequence[str], salt: str
) -> list[np.ndarray]:
    """The groups of `pool` in a random order that rests on their content alone.

    So renaming files changes nothing, and a new file leaves the order of the others as it was.
    """

    def rank(group: np.ndarray) -> bytes:
        return hashlib.sha256(f"{salt} {min(digests[image] for image in group)}".encode()).digest()

    return sorted((pool[found] for found in members(groups[pool])), key=rank)


def carve(
    groups: list[np.ndarray], labels: np.ndarray, fraction: float
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Take about `fraction` of each class from the front of `groups`. Returns taken, then left.

    A class that is in two groups or more is on both sides, where the groups allow.
    """
    class_count = int(labels.max(initial=0)) + 1
    left = np.bincount(labels[joined(groups)], minlength=class_count)
    target = np.maximum(1, np.round(fraction * left))
    taken = np.zeros(class_count, int)
    chosen = np.zeros(len(groups), bool)

    def take(number: int, counts: np.ndarray) -> None:
        chosen[number] = True
        taken[:] += counts
        left[:] -= counts

    def count(number: int) -> np.ndarray:
        return np.bincount(labels[groups[number]], minlength=class_count)

    def empties_a_class(counts: np.ndarray) -> bool:
        return bool(((counts > 0) & (counts == left)).any())

    for number in range(len(groups)):
        if (taken >= target).all():
            break
        counts = count(number)
        # The change in the squared distance from the target, relative to each class's size.
        closer = (counts * (2 * (taken - target) + counts) / target).sum() < 0
        if closer and not empties_a_class(counts):
            take(number, counts)

    # A class whose groups all overshoot its target still gives up the smallest.
    if (taken == 0).any():
        for number in sorted(np.flatnonzero(~chosen).tolist(), key=lambda n: len(groups[n])):
            counts = count(number)
            if (counts[taken == 0] > 0).any() and not empties_a_class(counts):
                take(number, counts)
    sides = [[groups[number] for number in np.flatnonzero(mask)] for mask in (chosen, ~chosen)]
    return sides[0], sides[1]


def deal_folds(groups: list[np.ndarray], labels: np.ndarray, count: int) -> list[np.ndarray]:
    """Cut `groups` into `count` stratified folds."""
    folds = []
    for remaining in range(count, 1, -1):
        taken, groups = carve(groups, labels, 1 / remaining)
        folds.append(joined(taken))
    return [*folds, joined(groups)]


def spread_sample(positions: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of `positions`, evenly spaced through the classes."""
    if len(positions) <= count:
        return positions
    by_class = positions[np.argsort(labels[positions], kind="stable")]
    return by_class[np.linspace(0, len(positions) - 1, count).round().astype(int)]


def joined(groups: list[np.ndarray]) -> np.ndarray:
    """The images of `groups`, in ascending order."""
    return np.sort(np.concatenate([np.empty(0, int), *groups]))
