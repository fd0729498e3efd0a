"""Finds shots of one object, from the features that a pretrained backbone gives the images."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from fitgap.data.relatives import Relatives

_REASON = "look like shots of one object to the backbone"
_LEAST_COSINE = 0.75  # lower, and distinct objects of one class begin to join
_NEIGHBOURS = 5
_LARGEST_GROUP, _LARGEST_SHARE = 20, 0.05
_SCORES_AT_ONCE = 2**24


def find_shots(features: np.ndarray, positions: np.ndarray) -> Relatives:
    """Relate the images at `positions` whose centred features, `[n, features]`, point alike."""
    centred = features - features.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9
    count, links = len(centred), []
    block = max(1, _SCORES_AT_ONCE // count)
    for start in range(0, count, block):
        cosines = np.tril(centred[start : start + block] @ centred[: start + block].T, start - 1)
        for row in np.flatnonzero(cosines.max(axis=1) > _LEAST_COSINE).tolist():
            close = np.flatnonzero(cosines[row] > _LEAST_COSINE)
            nearest = close[np.argsort(-cosines[row, close])[:_NEIGHBOURS]].tolist()
            links += [(-cosines[row, column], start + row, column) for column in nearest]

    # The closest first, so that a chain of slight likenesses cannot swallow a class.
    largest = np.clip(_LARGEST_SHARE * count, 2, _LARGEST_GROUP)
    groups, pairs = DisjointSet(range(count)), []
    for _, one, other in sorted(links):
        fits = groups.subset_size(one) + groups.subset_size(other) <= largest
        if fits and groups.merge(one, other):
            pairs.append((one, other))
    return Relatives(_REASON, positions[np.array(pairs, int).reshape(-1, 2)])
