"""Finds edited copies: recompressed, resized, mirrored, slightly cropped or brightened."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from fitgap.data.lookalikes.comparison import difference
from fitgap.data.lookalikes.neighbours import candidate_pairs, describe
from fitgap.data.lookalikes.views import content_frames, mirrored, to_grey
from fitgap.data.store import Images
from fitgap.progress import progress_bar

_CHUNK = 256
_PAIR_BUDGET = 300_000
# Where distinct images often nearly pass for copies (digits, icons), a copy must match better.
_CROWDED_SHARE, _NEAR_MISS, _CROWDED_LIMIT = 0.2, 2.0, 0.25


def lookalike_pairs(thumbnails: Images) -> np.ndarray:
    """`[k, 2]` positions of images that are copies of each other."""
    count = len(thumbnails)
    if count < 2:
        return np.empty((0, 2), int)

    def frame_and_describe(start: int) -> tuple[np.ndarray, np.ndarray]:
        chunk = thumbnails[start : start + _CHUNK]
        found = content_frames(to_grey(chunk))
        return found, describe(chunk, found)

    def compare(start: int) -> np.ndarray:
        first, second = pairs[start : start + _CHUNK].T
        flip = in_mirror[start : start + _CHUNK, None, None]
        facing = np.where(flip, mirrored(frames[second]), frames[second])
        advance(len(first))
        return difference(thumbnails[first], thumbnails[second], frames[first], facing)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        with threadpool_limits(1):
            described = zip(*pool.map(frame_and_describe, range(0, count, _CHUNK)), strict=True)
        frames, descriptions = map(np.concatenate, described)
        neighbours = int(np.clip(_PAIR_BUDGET // count, 3, 10))
        pairs, in_mirror = candidate_pairs(descriptions, neighbours)
        with threadpool_limits(1), progress_bar("Finding duplicates", len(pairs)) as advance:
            differences = np.hstack([[], *pool.map(compare, range(0, len(pairs), _CHUNK))])

    copies = {tuple(pair) for pair in pairs[differences < 1].tolist()}
    misses = {tuple(pair) for pair in pairs[differences < _NEAR_MISS].tolist()} - copies
    crowded = len(np.unique(list(misses))) > _CROWDED_SHARE * count
    return pairs[differences < (_CROWDED_LIMIT if crowded else 1)]
