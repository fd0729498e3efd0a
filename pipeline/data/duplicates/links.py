"""Decides which measured pairs are copies, by how alike the collection's distinct images are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from fitgap.data.groups import connect

# Of planted crops of photos, 95% differ by under 0.03. Distinct drawings come as close as 0.106.
_LIMIT, _NEAR_MISS = 0.1, 0.35
# Crowding is under 0.03 among photos, and over 0.1 among 2,000 product shots or digits.
_SPARSE, _CROWDED = 0.02, 0.08
# From a grid search on MNIST and product shots. One setting suits every kind of copy.
_STRICTEST, LAXEST, _LEAD, _IMPLAUSIBILITY_WEIGHT = 0.009, 0.036, 8, 8


class Links(NamedTuple):
    """Pairs of images, how far they differ, and how far their overlay is from a possible one."""

    first: np.ndarray
    second: np.ndarray
    difference: np.ndarray
    implausibility: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Links"]) -> "Links":
        nothing = cls(np.empty(0, int), np.empty(0, int), np.empty(0), np.empty(0))
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    @property
    def pairs(self) -> np.ndarray:
        """Return the positions of the linked images, as `[k, 2]`."""
        return np.stack([self.first, self.second], axis=1)

    def select(self, which: np.ndarray) -> "Links":
        return Links(*(field[which] for field in self))


def crowding(links: Links, count: int) -> float:
    """Return the share of `count` images that only just fail to pass for a copy of another."""
    groups = connect(count, links.pairs[links.difference < _LIMIT])
    missed = (links.difference < _NEAR_MISS) & (groups[links.first] != groups[links.second])
    return len(np.unique(links.first[missed])) / count


def accepted(links: Links, count: int) -> Links:
    """Keep the links between copies.

    In a crowded collection a link must be far closer than the third best match of both its
    images. So a plain handwritten 1 needs a better match than an 8 does.
    """
    third = links.select(ranks(links.first, links.difference) == 2)
    strict = np.full(count, LAXEST)
    strict[third.first] = (third.difference / _LEAD).clip(_STRICTEST, LAXEST)
    caution = np.interp(crowding(links, count), (_SPARSE, _CROWDED), (0, 1))
    limits = _LIMIT * (strict / _LIMIT) ** caution
    cost = links.difference + caution * _IMPLAUSIBILITY_WEIGHT * links.implausibility
    return links.select(cost < limits[links.pairs].min(axis=1))


def without_long_chains(links: Links, largest: int) -> Links:
    """Take links from the closest up, but none that would make a group of over `largest`."""
    groups = DisjointSet(np.unique(links.pairs).tolist())
    order = np.argsort(links.difference, kind="stable")
    kept = np.zeros(len(order), bool)
    for row, (one, other) in zip(order, links.pairs[order].tolist(), strict=True):
        if groups.subset_size(one) + groups.subset_size(other) <= largest:
            kept[row] = groups.merge(one, other)
    return links.select(kept)


def ranks(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each value's place within its group, from 0 for the smallest."""
    order = np.lexsort((values, groups))
    places = np.empty(len(order), int)
    places[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return places
