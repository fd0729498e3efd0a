"""A small summary of a run's training images, which tells whether another image is like them.

An image is described by a vector: a backbone's features, or else some statistics of its pixels.
It is familiar if it lies as near to the training images as nearly all held-out images do.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from fitgap.files import replacing

NEIGHBOURS = 3
MOST_REFERENCES, MOST_QUERIES = 4000, 1000
_PASSING = 0.975  # of held-out images, which leaves room for chance above 95%
_ROOM_FOR_ROUNDING = 1.001
_MOST_VALUES, _HIGHEST_RANK = 750_000, 256  # so that it takes 3 MB at most
_LEAST_SPREAD = 0.05  # of a pixel statistic. Grey images, for one, do not vary in colour at all


@dataclass(frozen=True)
class Familiarity:
    """The training images, as points in a space of few dimensions.

    Attributes:
        centre, projection: a description, less the one and times the other, is its point.
        references: `[images, rank]`.
        is_of_features: if so, the projection drops a part, which still counts as distance.
        limit: the largest mean distance from its nearest references that a familiar image has.
    """

    FILE: ClassVar = "familiarity.npz"

    centre: np.ndarray
    projection: np.ndarray
    references: np.ndarray
    is_of_features: bool
    limit: float = np.inf

    def squared_distances(self, descriptions: Any, ops: Any = np) -> Any:
        """Return `[n, references]`, computed by NumPy or by `keras.ops`."""
        centred = descriptions - self.centre
        points = ops.matmul(centred, self.projection)
        lengths = ops.sum(ops.square(centred if self.is_of_features else points), 1, keepdims=True)
        products = ops.matmul(points, self.references.T)
        return ops.maximum(lengths - 2 * products + np.square(self.references).sum(axis=1), 0.0)

    def save(self, folder: Path) -> None:
        with replacing(folder / self.FILE) as scratch:
            np.savez(scratch, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Familiarity | None":
        """Return a run's, or None if it is from before 0.3.0."""
        if not (folder / cls.FILE).exists():
            return None
        with np.load(folder / cls.FILE) as saved:
            return cls(**{name: v if v.ndim else v.item() for name, v in saved.items()})


def learn_familiarity(
    references: np.ndarray, queries: np.ndarray, are_related: np.ndarray, is_of_features: bool
) -> Familiarity:
    """Summarise the descriptions of some training images, and set the limit from `queries`.

    Args:
        are_related: `[queries, references]`. No image is judged by itself or its relatives.
    """
    centre = references.mean(axis=0)
    centred = references - centre
    variances, directions = np.linalg.eigh(centred.T.astype(float) @ centred / len(centred))
    if is_of_features:
        rank = min(_HIGHEST_RANK, len(centred), _MOST_VALUES // sum(centred.shape))
        projection = directions[:, -rank:].astype(np.float32)
    else:  # whitened, since the statistics are on different scales and rise together
        projection = (directions / np.sqrt(variances + _LEAST_SPREAD**2)).astype(np.float32)
    summary = Familiarity(centre, projection, centred @ projection, is_of_features)
    squares = np.where(are_related, np.inf, summary.squared_distances(queries))
    distances = np.sqrt(np.sort(squares, axis=1)[:, :NEIGHBOURS]).mean(axis=1)
    if not len(distances := distances[np.isfinite(distances)]):
        return summary
    limit = np.quantile(distances, _PASSING, method="higher")
    return replace(summary, limit=float(limit * _ROOM_FOR_ROUNDING))
