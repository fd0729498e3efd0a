"""Finds copies from their thumbnails.

One method serves every kind. `edits`, `rotations` and `crops` each say which frames of two copies
would show the same. `neighbours` finds frames whose `descriptions` are alike, `verification`
lays those images over each other, and `links` decides which differences are small enough.
"""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from fitgap.data.duplicates.crops import COARSE, FINE, crop_links
from fitgap.data.duplicates.edits import edit_links
from fitgap.data.duplicates.links import (
    Links,
    accepted,
    crowding,
    ranks,
    without_long_chains,
)
from fitgap.data.duplicates.rotations import rotation_links
from fitgap.data.duplicates.views import Thumbnails
from fitgap.data.groups import connect

# Digits are this crowded, and product shots are not. The fine lattice takes about four times as
# long, which a large collection cannot afford.
_FINE_CROWDING, _FINE_COUNT = 0.2, 12_000
# Overlapping crops can link a whole video or mosaic. A group this small spoils no split.
_LARGEST_GROUP, _LARGEST_GROUP_SHARE = 50, 0.02
# Two other images can take up all of an image's guesses.
_FAMILY = 3


def copy_pairs(thumbnails: Thumbnails) -> np.ndarray:
    """Give the `[k, 2]` positions of images that show the same, but for light edits."""
    if len(thumbnails) < 2:
        return np.empty((0, 2), int)
    with threadpool_limits(1):
        return _families(thumbnails, edit_links(thumbnails), edit_links).pairs


def altered_pairs(thumbnails: Thumbnails, copies: np.ndarray) -> np.ndarray:
    """Give the `[k, 2]` positions of images of which one is the other, turned or cropped.

    Args:
        copies: equal for images known to be copies. Only the largest of those is searched.
    """
    largest = np.flatnonzero(ranks(copies, -thumbnails.sizes.prod(axis=1)) == 0)
    thumbnails, count = thumbnails.select(largest), len(largest)
    if count < 2:
        return np.empty((0, 2), int)
    with threadpool_limits(1):
        measured = rotation_links(thumbnails)
        rotations = _families(thumbnails, measured, rotation_links)
        look_closely = count <= _FINE_COUNT and crowding(measured, count) > _FINE_CROWDING
        crops = accepted(crop_links(thumbnails, FINE if look_closely else COARSE), count)
    most = max(_LARGEST_GROUP, int(_LARGEST_GROUP_SHARE * count))
    return largest[without_long_chains(Links.join([rotations, crops]), most).pairs]


def _families(
    thumbnails: Thumbnails, measured: Links, search: Callable[[Thumbnails], Links]
) -> Links:
    """Accept links, then search again among one image of each family.

    An image has only a few guesses, so a large family can come out in several pieces.
    """
    links = accepted(measured, len(thumbnails))
    groups = connect(len(thumbnails), links.pairs)
    _, heads, sizes = np.unique(groups, return_index=True, return_counts=True)
    heads = heads[sizes >= _FAMILY]
    if len(heads) < 2:
        return links
    few = thumbnails.select(heads)
    more = _families(few, search(few), search)
    return Links.join([links, more._replace(first=heads[more.first], second=heads[more.second])])
