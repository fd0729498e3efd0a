"""What L2 does near a minimum: each direction of curvature h keeps h / (h + alpha) of itself.

The curvature is the Gauss-Newton matrix J'HJ / n. It is worked with through R'JJ'R / n, where
RR' = H, which has the same non-zero eigenvalues but one row per image and logit, not per weight.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg, eigsh
from scipy.special import softmax

from fitgap.study.explaining.explanation import Curvature

if TYPE_CHECKING:
    from fitgap.study.explaining.jacobian import Jacobian

DIRECTIONS, PROBES = 16, 4
_ERROR, _RELATIVE_ERROR = 0.1, 0.01  # allowed in a probe's estimate, whichever is more


class Roots(Protocol):
    """For each image, a square root R of the loss's Hessian in its logits: RR' = H."""

    def times(self, vectors: np.ndarray) -> np.ndarray: ...
    def transposed_times(self, vectors: np.ndarray) -> np.ndarray: ...

    def solve_summed(self, vector: np.ndarray) -> np.ndarray:
        """Return an x for which the sum of every image's H, times x, is `vector`."""


class SoftmaxRoots:
    """The roots for cross-entropy, R = diag(q) - pq' with q = sqrt(p). None is ever formed."""

    def __init__(self, logits: np.ndarray) -> None:
        self._p = softmax(logits.astype(float), axis=1).clip(1e-100)
        self._q = np.sqrt(self._p)
        # The summed Hessian is D - P'P, a diagonal less a part whose rank is at most the images'.
        self._scale = 1 / np.sqrt(self._p.sum(axis=0))
        _, singular, self._directions = np.linalg.svd(self._p * self._scale, full_matrices=False)
        curvatures = 1 - singular**2
        self._gains = (
            np.divide(1, curvatures, np.zeros(len(singular)), where=curvatures > 1e-12) - 1
        )

    def times(self, vectors: np.ndarray) -> np.ndarray:
        weighted = self._q * vectors
        return weighted - self._p * weighted.sum(axis=1, keepdims=True)

    def transposed_times(self, vectors: np.ndarray) -> np.ndarray:
        return self._q * (vectors - (self._p * vectors).sum(axis=1, keepdims=True))

    def solve_summed(self, vector: np.ndarray) -> np.ndarray:
        scaled = vector * self._scale
        return self._scale * (
            scaled + (self._gains * (self._directions @ scaled)) @ self._directions
        )


def measure_curvature(
    jacobian: "Jacobian",
    roots: Roots,
    alphas: Sequence[float],
    advance: Callable[[], object] = lambda: None,
    probes: int = PROBES,
) -> Curvature:
    """The leading curvatures, and the effective number of parameters.

    Args:
        roots: square roots of the loss's Hessian in each image's logits.
        alphas: for each kernel, twice Keras's L2 factor. Where they differ, each kernel is measured
            in units that bring its alpha to the largest, and one with none is held fixed.
        advance: called after each product.
    """
    count, classes = jacobian.logits.shape
    alpha = max(alphas)
    scales = [alpha / own if own else float(not alpha) for own in alphas]

    def centred(vectors: np.ndarray) -> np.ndarray:
        """The output bias is free to follow the kernels, which amounts to centring the data."""
        bias = roots.solve_summed(roots.times(vectors).sum(axis=0))
        return vectors - roots.transposed_times(bias[None])

    def product(vector: np.ndarray) -> np.ndarray:
        pull = roots.times(centred(vector.reshape(count, classes)))
        direction = [
            s * part for s, part in zip(scales, jacobian.transposed_times(pull), strict=True)
        ]
        advance()
        return centred(roots.transposed_times(jacobian.times(direction))).ravel() / count

    size = count * classes
    start = np.random.default_rng(0).normal(size=size)
    if not product(start).any():  # every unit is dead, or every answer certain
        return Curvature(count, alpha, [], [], 0.0 if alpha else None, 0.0)
    operator = LinearOperator((size, size), product, dtype=float)
    values, vectors = eigsh(operator, min(DIRECTIONS, size - 1), which="LA", v0=start, tol=1e-3)
    leading = values[::-1][values[::-1] > 1e-6 * values[-1]]
    if not alpha:
        return Curvature(count, 0.0, leading.tolist(), [1.0] * len(leading), None, 0.0)
    kept = leading / (leading + alpha)
    rest = _remaining_shrinkage(product, vectors, alpha, probes)
    error = float(rest.std(ddof=1) / np.sqrt(probes))
    return Curvature(
        count, alpha, leading.tolist(), kept.tolist(), float(kept.sum() + rest.mean()), error
    )


def _remaining_shrinkage(
    product: Callable[[np.ndarray], np.ndarray], known: np.ndarray, alpha: float, probes: int
) -> np.ndarray:
    """Hutchinson's estimates of the sum of h / (h + alpha) outside the `known` directions."""

    def outside(vector: np.ndarray) -> np.ndarray:
        return vector - known @ (known.T @ vector)

    size = len(known)
    shifted = LinearOperator((size, size), lambda v: outside(product(v)) + alpha * v, dtype=float)
    estimates: list[float] = []
    for signs in np.random.default_rng(1).choice([-1.0, 1.0], (probes, size)):
        probe = outside(signs)
        # The error in this quadratic form is at most the squared residual.
        allowed = max(_ERROR, _RELATIVE_ERROR * estimates[0]) if estimates else _ERROR
        solved, _ = cg(shifted, probe, rtol=0, atol=np.sqrt(allowed))
        estimates.append(probe @ (probe - alpha * solved) if solved.any() else 0.0)
    return np.array(estimates)
