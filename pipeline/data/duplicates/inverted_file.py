"""An approximate search among unit vectors, which are held as bytes.

Each probe is listed under its few nearest k-means centres, and a window meets only the probes
that are listed under its own nearest centre.
"""

import math

import numpy as np

from fitgap.data.parallel import blocks

_BYTE = 127
# Twice as many found at most 4% more crops of digits, and took a quarter longer.
_LISTINGS = 3
# Below this length, the interpreter spends longer on a list than the arithmetic does.
_SHORTEST_LIST = 500
_ROUNDS, _SAMPLES_PER_CENTRE = 4, 16
_SCORES_PER_BLOCK = 2**18  # they stay in the processor's cache


def to_bytes(vectors: np.ndarray) -> np.ndarray:
    """Quantise unit vectors to int8."""
    return np.rint(_BYTE * vectors).astype(np.int8)


class InvertedFile:
    """Holds probes `[p, terms]`, and the image that each is of, in rising order."""

    def __init__(self, probes: np.ndarray, images: np.ndarray) -> None:
        self._probes, self._images = probes, images
        # With the root, finding a window's centre costs as much as searching its list.
        entries = _LISTINGS * len(probes)
        self._centres = _k_means(probes, min(math.isqrt(entries), entries // _SHORTEST_LIST + 1))
        self._lists = _by_centre(probes, self._centres, min(_LISTINGS, len(self._centres)))

    def search(self, windows: np.ndarray, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each probe's best window among those of other images: its cosine, and its row."""
        best = np.zeros(len(self._probes), np.float32)
        best_rows = np.zeros(len(self._probes), np.int32)
        # Only the probes in this range can meet a window of their own image.
        shared = self._images.searchsorted((images[0], images[-1] + 1))
        for listed, rows in zip(self._lists, _by_centre(windows, self._centres, 1), strict=True):
            if not len(rows):
                continue
            met = windows[rows].T / np.float32(_BYTE**2)
            for probes in blocks(listed, max(64, _SCORES_PER_BLOCK // len(rows))):
                scores = self._probes.take(probes, axis=0).astype(np.float32) @ met
                own = slice(*probes.searchsorted(shared))
                scores[own][self._images[probes[own], None] == images[rows]] = 0
                top = scores.argmax(axis=1)
                score = scores[np.arange(len(top)), top]
                better = score > best[probes]
                best[probes[better]], best_rows[probes[better]] = score[better], rows[top[better]]
        return best, best_rows


def _k_means(vectors: np.ndarray, count: int) -> np.ndarray:
    sample = np.random.default_rng(0).permutation(len(vectors))[: _SAMPLES_PER_CENTRE * count]
    points = vectors[sample].astype(np.float32)
    centres = _directions(points[:count])
    for _ in range(_ROUNDS):
        np.add.at(centres, _nearest_centres(points, centres, 1)[:, 0], points)
        centres = _directions(centres)
    return centres


def _by_centre(vectors: np.ndarray, centres: np.ndarray, listings: int) -> list[np.ndarray]:
    """For each centre, the rows of the vectors that have it among their `listings` nearest."""
    cells = _nearest_centres(vectors, centres, listings).ravel()
    ends = np.bincount(cells, minlength=len(centres)).cumsum()
    return np.split(np.argsort(cells, kind="stable") // listings, ends[:-1])


def _nearest_centres(vectors: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    cells = np.empty((len(vectors), count), np.uint16)  # NumPy sorts 16 bits by radix
    size = max(256, _SCORES_PER_BLOCK // len(centres))
    for block, found in zip(blocks(vectors, size), blocks(cells, size), strict=True):
        scores = block.astype(np.float32) @ centres.T
        for rank in range(count):
            found[:, rank] = scores.argmax(axis=1)
            scores[np.arange(len(block)), found[:, rank]] = -np.inf
    return cells


def _directions(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)
