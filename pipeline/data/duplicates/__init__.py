"""Groups the images that are copies of one another."""

import hashlib
from collections.abc import Callable

import numpy as np

from fitgap.data.cache import cache_key
from fitgap.data.duplicates.search import Thumbnails, altered_pairs, copy_pairs
from fitgap.data.groups import connect, equal_pairs
from fitgap.data.store import Prepared
from fitgap.files import replacing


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
    """Give the `[k, 2]` positions of images of which one is the other, turned or cropped.

    Of each set of near duplicates, only one is in any pair. The answer is kept beside the store.
    """

    def search() -> np.ndarray:
        return altered_pairs(_thumbnails(prepared), find_duplicates(prepared, near=True))

    return _cached(prepared, "altered", search)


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
