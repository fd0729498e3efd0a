"""Groups the images that are copies of one another."""

import hashlib
from collections.abc import Hashable, Iterable

import numpy as np
from scipy.sparse import coo_array, csgraph

from fitgap.data.lookalikes import lookalike_pairs
from fitgap.data.store import Prepared, Rows
from fitgap.files import replacing


def find_duplicates(prepared: Prepared, near: bool) -> np.ndarray:
    """A number for each image, equal for copies. The answer is kept beside the store."""
    content = hashlib.sha256("".join(prepared.digests).encode()).hexdigest()[:24]
    saved = prepared.folder / f"{'near' if near else 'exact'}-{content}.npy"
    if saved.exists():
        return np.load(saved)
    count = len(prepared.digests)
    pairs = equal_pairs(_pixel_digest(prepared, image) for image in range(count))
    if near:
        # One of each identical set is enough, and keeps them from crowding out other neighbours.
        distinct = np.setdiff1d(np.arange(count), pairs[:, 1])
        pairs = np.vstack([pairs, distinct[lookalike_pairs(Rows(prepared.thumbnails, distinct))]])
    copies = connect(count, pairs)
    with replacing(saved) as scratch:
        np.save(scratch, copies)
    return copies


def _pixel_digest(prepared: Prepared, image: int) -> bytes:
    pixels = prepared.images[image].tobytes() + prepared.thumbnails[image].tobytes()
    return hashlib.sha256(pixels).digest()


def equal_pairs(values: Iterable[Hashable]) -> np.ndarray:
    """`[k, 2]`: for each repeat of a value, the position of its first use and its own."""
    first: dict[Hashable, int] = {}
    pairs = ((first.setdefault(value, position), position) for position, value in enumerate(values))
    return np.array([pair for pair in pairs if pair[0] != pair[1]], int).reshape(-1, 2)


def connect(count: int, *pair_lists: np.ndarray) -> np.ndarray:
    """A number for each of `count` items, equal for those that a chain of pairs links."""
    pairs = np.vstack(pair_lists)
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return csgraph.connected_components(links, directed=False)[1]


def members(numbers: np.ndarray) -> list[np.ndarray]:
    """The positions that share each number."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(order) else []
