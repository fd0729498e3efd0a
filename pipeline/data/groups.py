"""Converts between the two forms of a grouping: linked pairs, and a number for each item."""

from collections.abc import Hashable, Iterable

import numpy as np
from scipy.sparse import coo_array, csgraph


def connect(count: int, *pair_lists: np.ndarray) -> np.ndarray:
    """Give a number to each of `count` items, equal for those that a chain of pairs links."""
    pairs = np.vstack([np.empty((0, 2), int), *pair_lists])
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return csgraph.connected_components(links, directed=False)[1]


def equal_pairs(values: Iterable[Hashable]) -> np.ndarray:
    """Pair each repeat of a value with its first use, as `[k, 2]` positions."""
    first: dict[Hashable, int] = {}
    pairs = ((first.setdefault(value, position), position) for position, value in enumerate(values))
    return np.array([pair for pair in pairs if pair[0] != pair[1]], int).reshape(-1, 2)


def members(numbers: np.ndarray, fewest: int = 1) -> list[np.ndarray]:
    """Return the positions that share each number, where at least `fewest` do."""
    order = np.argsort(numbers, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    return [group for group in groups if len(group) >= fewest]
