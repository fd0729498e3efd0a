"""Finds separate shots of one scene or object, which look alike though they are no copies."""

import numpy as np

from fitgap.data.duplicates import find_duplicates
from fitgap.data.duplicates.links import Links, ranks, without_long_chains
from fitgap.data.groups import connect, equal_pairs, members
from fitgap.data.relatives import Relatives, sharing
from fitgap.data.store import Prepared

# Look-alikes are one scene if there are this many, and they differ in label or fill a class.
_FEWEST_SHOTS = 10
_SHARE_OF_A_CLASS = 0.25

_REASON = "look like shots of one object to the backbone"
_LEAST_COSINE = 0.75  # lower, and distinct objects of one class begin to join
_NEIGHBOURS = 5
_LARGEST_GROUP, _LARGEST_SHARE = 20, 0.05
_SCORES_AT_ONCE = 2**24


def copies_and_scenes(
    prepared: Prepared, labels: np.ndarray, near: bool
) -> tuple[np.ndarray, Relatives]:
    """Return a number for each image, equal for copies, and the shots from a fixed camera."""
    alike, class_sizes = find_duplicates(prepared, near), np.bincount(labels)
    crowds = members(alike, _FEWEST_SHOTS) if near else []
    identical = find_duplicates(prepared, near=False) if crowds else alike
    in_scene = np.zeros(len(labels), bool)
    for group in crowds:
        classes, counts = np.unique(labels[group], return_counts=True)
        is_telling = len(classes) > 1 or counts[0] >= _SHARE_OF_A_CLASS * class_sizes[classes[0]]
        in_scene[group] = is_telling and len(set(identical[group])) >= _FEWEST_SHOTS
    copies = np.where(in_scene, identical + len(labels), alike)
    scenes = sharing(np.where(in_scene, alike + 1, 0).tolist())
    reason = "are nearly identical shots, as from a fixed camera"
    return connect(len(labels), equal_pairs(copies.tolist())), Relatives(reason, scenes)


def find_shots(features: np.ndarray, positions: np.ndarray) -> Relatives:
    """Relate the images at `positions` whose backbone features, `[n, features]`, point alike."""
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
