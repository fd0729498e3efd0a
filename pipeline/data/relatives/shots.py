"""Finds shots of one object, from the features that a pretrained backbone gives the images."""

import numpy as np

from fitgap.data.duplicates.links import Links, ranks, without_long_chains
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
    count, found = len(centred), []
    block = max(1, _SCORES_AT_ONCE // count)
    for start in range(0, count, block):
        cosines = np.tril(centred[start : start + block] @ centred[: start + block].T, start - 1)
        rows, columns = np.nonzero(cosines > _LEAST_COSINE)
        distances = 1 - cosines[rows, columns]
        close = Links(start + rows, columns, distances, np.zeros(len(rows)))
        found.append(close.select(ranks(rows, distances) < _NEIGHBOURS))
    # A chain of slight likenesses could otherwise swallow a class.
    largest = int(np.clip(_LARGEST_SHARE * count, 2, _LARGEST_GROUP))
    return Relatives(_REASON, positions[without_long_chains(Links.join(found), largest).pairs])
