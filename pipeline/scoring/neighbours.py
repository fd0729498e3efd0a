"""Finds the images whose backbone features are most like an image's."""

from typing import NamedTuple

import numpy as np

from fitgap.data.parallel import blocks

_COSINES_AT_ONCE = 2**24


class Neighbours(NamedTuple):
    """Each is `[queries, count]`, from the nearest. The cosine is -1 where there are too few."""

    positions: np.ndarray
    cosines: np.ndarray


def unit_length(features: np.ndarray) -> np.ndarray:
    """Scale each row so that products of rows are cosines."""
    return features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-9)


def nearest(
    features: np.ndarray, queries: np.ndarray, among: np.ndarray, groups: np.ndarray, count: int
) -> Neighbours:
    """Return the `count` nearest of the images `among` to each query, outside its own group."""
    unit = unit_length(features)
    references, count, found = unit[among], min(count, len(among)), []
    for some in blocks(queries, max(1, _COSINES_AT_ONCE // len(among))):
        cosines = unit[some] @ references.T
        cosines[groups[some, None] == groups[among]] = -1
        best = np.argpartition(cosines, -count, axis=1)[:, -count:]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(cosines, best, 1)), 1)
        found.append((among[best], np.take_along_axis(cosines, best, 1)))
    return Neighbours(*map(np.concatenate, zip(*found, strict=True)))
