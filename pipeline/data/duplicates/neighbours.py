"""Finds, for each image, the windows of other images that are most like one of its probes.

Probes and windows are descriptions of frames. The probes are indexed. Windows can be far more
numerous, so they are described a batch at a time and never all held.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fitgap.data.duplicates.descriptions import MIRROR, SLOPE, whitened, whitening
from fitgap.data.duplicates.inverted_file import InvertedFile, to_bytes
from fitgap.data.parallel import blocks, in_chunks
from fitgap.progress import progress_bar

Describer = Callable[[np.ndarray], np.ndarray]  # positions `[n]` to vectors `[n, each, terms]`

# A probe has one best window in each batch, so even a small set is cut into several.
_LEAST_BATCHES, _LARGEST_BATCH = 8, 4096
_IMAGES_PER_BLOCK, _WHITENING_SAMPLE = 32, 512
# Every description is mirrored to slope one way, which halves the search. A probe that is this
# nearly level could have a copy that slopes the other way, and is indexed both ways.
_LEVEL = 8  # of 127


class Matches(NamedTuple):
    """Probe number `probe` of image `first` resembles window number `window` of image `second`."""

    first: np.ndarray
    probe: np.ndarray
    second: np.ndarray
    window: np.ndarray
    in_mirror: np.ndarray


def nearest(
    count: int, probes: Describer, windows: Describer, keep: int, least_cosine: float
) -> Matches:
    """Find up to `keep` matches for each of `count` images, by their whitened cosines.

    Each image's matches are together, and the images most likely to be copies come first.
    """
    positions = np.arange(count)
    matrix = whitening(probes(positions[:: math.ceil(count / _WHITENING_SAMPLE)]))

    def in_bytes(describer: Describer, some: np.ndarray) -> np.ndarray:
        return to_bytes(whitened(describer(some), matrix))

    index, indexed = _index(partial(in_bytes, probes), positions)
    windows_each = windows(positions[:1]).shape[1]

    def search(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        described = np.vstack([in_bytes(windows, s) for s in blocks(batch, _IMAGES_PER_BLOCK)])
        described = described.reshape(-1, len(MIRROR))
        flipped = described[:, SLOPE] < 0
        described[flipped] *= MIRROR
        cosines, rows = index.search(described, batch.repeat(windows_each))
        similarity, window = np.zeros(indexed.shape, np.float32), np.zeros(indexed.shape, int)
        similarity[indexed] = cosines
        window[indexed] = 2 * (batch[0] * windows_each + rows) + flipped[rows]
        return similarity, window

    # A code is a flat index into the shape that is unravelled below.
    slots = indexed.shape[1]
    best, codes = np.full((count, keep), least_cosine, np.float32), np.zeros((count, keep), int)
    size = min(math.ceil(count / _LEAST_BATCHES), _LARGEST_BATCH)
    with progress_bar("Finding lookalikes", count) as advance:
        for similarity, window in in_chunks(search, positions, size):
            advance(size)
            best = np.hstack([best, similarity])
            codes = np.hstack([codes, window * slots + np.arange(slots)])
            top = np.argpartition(best, -keep, axis=1)[:, -keep:]
            best, codes = (np.take_along_axis(pooled, top, axis=1) for pooled in (best, codes))

    # An image is promising if its best match is close, and closer than its others (Lowe's ratio).
    doubt = (1 - best.max(axis=1)) / np.maximum(1 - best.min(axis=1), 1e-3) ** 0.75
    order = np.argsort(doubt, kind="stable")
    best, codes = best[order], codes[order]
    found = best > np.float32(least_cosine)
    second, window, window_flipped, probe_flipped, probe = np.unravel_index(
        codes[found], (count, windows_each, 2, 2, slots // 2)
    )
    first = order[np.nonzero(found)[0]]
    return Matches(first, probe, second, window, window_flipped != probe_flipped)


def _index(probes: Describer, positions: np.ndarray) -> tuple[InvertedFile, np.ndarray]:
    """The index, and which of each image's probes and then their mirror images are in it."""

    def facing(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        described = probes(some)
        both = np.hstack([described, described * MIRROR])
        chosen = both[..., SLOPE] > -_LEVEL
        return both[chosen], chosen

    vectors, indexed = map(np.concatenate, zip(*in_chunks(facing, positions), strict=True))
    return InvertedFile(vectors, np.nonzero(indexed)[0]), indexed
