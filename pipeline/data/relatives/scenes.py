"""Tells a fixed camera's shots from copies. Both look alike, but the shots are separate images."""

import numpy as np

from fitgap.data.duplicates import find_duplicates
from fitgap.data.groups import connect, members
from fitgap.data.relatives import Relatives, sharing
from fitgap.data.store import Prepared

# Look-alikes are one scene if there are this many, and they differ in label or fill a class.
_FEWEST_SHOTS = 10
_SHARE_OF_A_CLASS = 0.25


def copies_and_scenes(
    prepared: Prepared, labels: np.ndarray, near: bool
) -> tuple[np.ndarray, Relatives]:
    """Return a number for each image, equal for copies, and the look-alikes that are no copies."""
    alike, class_sizes = find_duplicates(prepared, near), np.bincount(labels)
    crowds = [group for group in members(alike) if near and len(group) >= _FEWEST_SHOTS]
    identical = find_duplicates(prepared, near=False) if crowds else alike
    in_scene = np.zeros(len(labels), bool)
    for group in crowds:
        classes, counts = np.unique(labels[group], return_counts=True)
        is_telling = len(classes) > 1 or counts[0] >= _SHARE_OF_A_CLASS * class_sizes[classes[0]]
        in_scene[group] = is_telling and len(set(identical[group])) >= _FEWEST_SHOTS
    copies = np.where(in_scene, identical + len(labels), alike) + 1
    scenes = sharing(np.where(in_scene, alike + 1, 0).tolist())
    reason = "are nearly identical shots, as from a fixed camera"
    return connect(len(labels), sharing(copies.tolist())), Relatives(reason, scenes)
