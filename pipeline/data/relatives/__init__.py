"""Relatives: images that share more than their class, and so belong on one side of a split.

They come in kinds. A certain kind is always kept together, and is taken out of training where the
user's splits separate it. A guess gives way wherever it would leave a class unable to be split.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fitgap.data.groups import connect, equal_pairs

COPIES = "are copies"  # the reason of the one kind that the audit lists as duplicates

_LARGEST_SHARE = 0.8  # of a class, in one group. The rest would make too small a dev set


@dataclass(frozen=True)
class Relatives:
    """One kind of relatives.

    Attributes:
        reason: ends the sentence "These images", as "share a lesion_id" does.
        pairs: `[k, 2]`, the positions of related images. A chain of pairs makes one family.
        remark: what keeping them together means for the score, if that may surprise.
    """

    reason: str
    pairs: np.ndarray
    certain: bool = False
    remark: str = ""


def sharing(keys: Sequence[Hashable | None]) -> np.ndarray:
    """Pair the images that have equal keys. An empty key relates to nothing."""
    keyed = np.array([position for position, key in enumerate(keys) if key], np.int64)
    return keyed[equal_pairs(key for key in keys if key)]


def certain_groups(relatives: Sequence[Relatives], count: int) -> np.ndarray:
    """Return a number for each image, equal for those that are certainly related."""
    return connect(count, *(kind.pairs for kind in relatives if kind.certain))


def workable_groups(
    relatives: Sequence[Relatives], labels: np.ndarray, pool: np.ndarray, needed: int
) -> np.ndarray:
    """Return a number for each image, equal for relatives.

    Each guess in turn is left out of the classes to which it would leave, within `pool`, fewer than
    `needed` groups, or one group that is nearly the whole class.
    """
    count = len(labels)
    groups = certain_groups(relatives, count)
    for guess in (kind for kind in relatives if not kind.certain):
        kept = equal_pairs(groups.tolist())
        number, share = _spread(groups, labels, pool)
        new_number, new_share = _spread(connect(count, kept, guess.pairs), labels, pool)
        gives_way = new_number < np.minimum(number, needed)
        gives_way |= new_share > np.maximum(share, _LARGEST_SHARE)
        families = np.where(gives_way[labels], 0, connect(count, guess.pairs) + 1)
        groups = connect(count, kept, sharing(families.tolist()))
    return groups


def groupings(
    relatives: Sequence[Relatives], labels: np.ndarray, pool: np.ndarray, *needs: int
) -> Iterator[np.ndarray]:
    """Yield the groups to try in turn, for each of `needs`. The last rest on no guess."""
    if not all(kind.certain for kind in relatives):
        yield from (workable_groups(relatives, labels, pool, needed) for needed in needs)
    yield certain_groups(relatives, len(labels))


def groups_per_class(groups: np.ndarray, labels: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Count the groups that each class has within `pool`."""
    return _spread(groups, labels, pool)[0]


def _spread(
    groups: np.ndarray, labels: np.ndarray, pool: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each class, its number of groups in the pool, and the share that is in the largest."""
    class_count = int(labels.max(initial=0)) + 1
    cells = groups[pool].astype(np.int64) * class_count + labels[pool]
    cells, sizes = np.unique(cells, return_counts=True)
    largest = np.zeros(class_count)
    np.maximum.at(largest, cells % class_count, sizes)
    totals = np.bincount(labels[pool], minlength=class_count)
    return np.bincount(cells % class_count, minlength=class_count), largest / totals.clip(1)
