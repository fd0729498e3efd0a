"""Groups the images that are copies of one another, from their thumbnails.

One method serves every kind of copy. `kinds` says which frames of two copies would show the same.
`neighbours` finds frames whose `descriptions` are alike, `verification` lays those images over
each other, and `links` decides which differences are small enough.
"""

import hashlib
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from fitgap.data.cache import cache_key
from fitgap.data.duplicates.kinds import COARSE, FINE, crop_links, edit_links, rotation_links
from fitgap.data.duplicates.links import Links, accepted, crowding, ranks, without_long_chains
from fitgap.data.duplicates.views import Thumbnails
from fitgap.data.groups import connect, equal_pairs
from fitgap.data.store import Prepared
from fitgap.files import replacing

# Digits are this crowded, and product shots are not. The fine lattice takes about four times as
# long, which a large collection cannot afford.
_FINE_CROWDING, _FINE_COUNT = 0.2, 12_000
# Overlapping crops can link a whole video or mosaic. A group this small spoils no split.
_LARGEST_GROUP, _LARGEST_GROUP_SHARE = 50, 0.02
# Two other images can take up all of an image's guesses.
_FAMILY = 3


def find_duplicates(prepared: Prepared, near: bool) -> np.ndarray:
    """Give a number to each image, equal for copies. The answer is kept beside the store."""

    def search() -> np.ndarray:
        count = len(prepared.digests)
        pairs = equal_pairs(_pixel_digest(prepared, image) for image in range(count))
        if not near:
            return connect(count, pairs)
        # One of each identical set is enough, and keeps them from crowding out other neighbours.
        distinct = np.setdiff1d(np.arange(count), pairs[:, 1])
        return connect(count, pairs, distinct[copy_pairs(_thumbnails(prepared).select(distinct))])

    return _cached(prepared, "near" if near else "exact", search)


def find_altered_copies(prepared: Prepared) -> np.ndarray:
    """Return the `[k, 2]` positions of images of which one is the other, rotated or cropped.

    Of each set of near duplicates, only one is in any pair. The answer is kept beside the store.
    """

    def search() -> np.ndarray:
        return altered_pairs(_thumbnails(prepared), find_duplicates(prepared, near=True))

    return _cached(prepared, "altered", search)


def copy_pairs(thumbnails: Thumbnails) -> np.ndarray:
    """Return the `[k, 2]` positions of images that show the same, but for light edits."""
    if len(thumbnails) < 2:
        return np.empty((0, 2), int)
    with threadpool_limits(1):
        return _families(thumbnails, edit_links(thumbnails), edit_links).pairs


def altered_pairs(thumbnails: Thumbnails, copies: np.ndarray) -> np.ndarray:
    """Return the `[k, 2]` positions of images of which one is the other, rotated or cropped.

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


def _cached(prepared: Prepared, name: str, search: Callable[[], np.ndarray]) -> np.ndarray:
    saved = prepared.folder / f"{name}-{cache_key(*prepared.digests)}.npy"
    if saved.exists():
        return np.load(saved)
    found = search()
    with replacing(saved) as scratch:
        np.save(scratch, found)
    return found


def _thumbnails(prepared: Prepared) -> Thumbnails:
    return Thumbnails(prepared.thumbnails, np.array(prepared.sizes, int).reshape(-1, 2))


def _pixel_digest(prepared: Prepared, image: int) -> bytes:
    pixels = prepared.images[image].tobytes() + prepared.thumbnails[image].tobytes()
    return hashlib.sha256(pixels).digest()
