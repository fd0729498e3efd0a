"""Ridge regression of one-hot labels on features. One eigendecomposition serves every lambda."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array


class LinearHead(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.kernel + self.bias


@dataclass(frozen=True)
class RidgePath:
    """The minimum of |Y - Xw - b|^2 + lambda |w|^2, for any lambda.

    Attributes:
        directions, eigenvalues: of X'X, for centred X.
        correlations: X'Y along each of the directions.
    """

    feature_means: np.ndarray
    class_shares: np.ndarray
    directions: np.ndarray
    eigenvalues: np.ndarray
    correlations: np.ndarray

    def head(self, strength: float) -> LinearHead:
        """Return the solution at one lambda."""
        kernel = self.directions @ self._shrunk(strength)
        return LinearHead(kernel, self.class_shares - self.feature_means @ kernel)

    def scores(self, features: np.ndarray, strengths: list[float]) -> np.ndarray:
        """Return `[strengths, images, classes]`."""
        rotated = (features - self.feature_means) @ self.directions
        return np.stack([rotated @ self._shrunk(each) + self.class_shares for each in strengths])

    def effective_parameters(self, strength: float) -> float:
        """Return how many weights each output has in effect: the sum of h / (h + lambda)."""
        return float(np.sum(self.eigenvalues / (self.eigenvalues + strength)))

    def _shrunk(self, strength: float) -> np.ndarray:
        return self.correlations / (self.eigenvalues + strength)[:, None]


def solve_path(features: np.ndarray, labels: np.ndarray, class_sizes: np.ndarray) -> RidgePath:
    """Solve for `[images, features]`, in whichever of those two dimensions is the smaller.

    Args:
        class_sizes: the classes are weighted to these proportions. A fold lacks most of whatever
            it is scored on, which would otherwise count against the right answer.
    """
    count, weights = len(labels), class_sizes[labels] / np.bincount(labels)[labels]
    weights = (weights / weights.mean()).astype(features.dtype)
    means, roots = weights @ features / count, np.sqrt(weights)
    centred = features - means
    centred *= roots[:, None]
    is_wide = count < centred.shape[1]
    eigenvalues, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    is_real = eigenvalues > eigenvalues[-1] * np.finfo(features.dtype).eps  # and not rounding
    eigenvalues, vectors = eigenvalues[is_real], vectors[:, is_real]
    directions = centred.T @ vectors / np.sqrt(eigenvalues) if is_wide else vectors
    one_hot = csr_array((roots, (labels, np.arange(count))), shape=(len(class_sizes), count))
    correlations = ((one_hot @ centred) @ directions).T
    return RidgePath(means, one_hot @ roots / count, directions, eigenvalues, correlations)
