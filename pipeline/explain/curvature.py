"""What L2 does near a minimum: each direction of curvature h keeps h / (h + alpha) of itself.

The curvature is the Gauss-Newton matrix J'HJ / n. It is worked with through R'JJ'R / n, where
RR' = H, which has the same non-zero eigenvalues but one row per image and logit, not per weight.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import softmax

from fitgap.explain.explanation import Curvature
from fitgap.explain.jacobian import Jacobian

DIRECTIONS, PROBES = 16, 4
_ERROR, _RELATIVE_ERROR = 0.1, 0.01  # allowed in a probe's estimate, whichever is more
_SETTLING = 8  # steps over which an estimate's change is judged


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


class SquaredErrorRoots:
    """The roots for half the squared error, which a solved head minimises: R is the identity."""

    def __init__(self, logits: np.ndarray) -> None:
        self._count = len(logits)

    def times(self, vectors: np.ndarray) -> np.ndarray:
        return vectors

    def transposed_times(self, vectors: np.ndarray) -> np.ndarray:
        return vectors

    def solve_summed(self, vector: np.ndarray) -> np.ndarray:
        return vector / self._count


def measure_curvature(
    jacobian: Jacobian,
    roots: Roots,
    alphas: Sequence[float],
    advance: Callable[[], object] = lambda: None,
    probes: int = PROBES,
) -> Curvature:
    """Measure the leading curvatures, and the effective number of parameters.

    Args:
        roots: square roots of the loss's Hessian in each image's logits.
        alphas: for each kernel, twice Keras's L2 factor. Where they differ, each kernel is measured
            in units that bring its alpha to the largest, and one with none is held fixed.
        advance: called after each product.
    """
    count, classes = jacobian.logits.shape
    alpha = max(alphas)
    gram = jacobian.gram([alpha / own if own else float(not alpha) for own in alphas])

    def centred(vectors: np.ndarray) -> np.ndarray:
        """The output bias is free to follow the kernels, which amounts to centring the data."""
        bias = roots.solve_summed(roots.times(vectors).sum(axis=0))
        return vectors - roots.transposed_times(bias[None])

    def product(vector: np.ndarray) -> np.ndarray:
        pull = roots.times(centred(vector.reshape(count, classes)))
        advance()
        return centred(roots.transposed_times(gram(pull))).ravel() / count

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
    error = float(rest.std(ddof=1) / np.sqrt(len(rest)))
    return Curvature(
        count, alpha, leading.tolist(), kept.tolist(), float(kept.sum() + rest.mean()), error
    )


def _remaining_shrinkage(
    product: Callable[[np.ndarray], np.ndarray], known: np.ndarray, alpha: float, probes: int
) -> np.ndarray:
    """Hutchinson's estimates of the sum of h / (h + alpha) outside the `known` directions."""

    def outside(vector: np.ndarray) -> np.ndarray:
        return vector - known @ (known.T @ vector)

    estimates: list[float] = []
    for signs in (
        np.random.default_rng([1, n]).choice([-1.0, 1.0], len(known)) for n in range(probes)
    ):
        estimates.append(_quadratic_form(lambda v: outside(product(v)), alpha, outside(signs)))
        # A probe's variance is at most twice its mean, so a large sum needs few of them.
        if len(estimates) > 1 and sum(estimates) * _RELATIVE_ERROR**2 > 2:
            break
    return np.array(estimates)


def _quadratic_form(
    product: Callable[[np.ndarray], np.ndarray], alpha: float, probe: np.ndarray
) -> float:
    """Return probe' A (A + alpha)^-1 probe, by conjugate gradients until that has settled."""
    residual = direction = probe
    squared = float(probe @ probe)
    estimates = [squared]  # they fall towards the answer, and are never over by more than `squared`
    while squared > _ERROR:
        moved = product(direction) + alpha * direction
        step = squared / (direction @ moved)
        estimates.append(estimates[-1] - alpha * step * squared)
        gain = estimates[-1 - _SETTLING] - estimates[-1] if estimates[_SETTLING:] else np.inf
        # Early steps can be slow too, so the gain must also be small beside all of them so far.
        if gain < _RELATIVE_ERROR * min(estimates[-1], estimates[0] - estimates[-1]):
            break
        residual = residual - step * moved
        earlier, squared = squared, float(residual @ residual)
        direction = residual + squared / earlier * direction
    return estimates[-1] if estimates[1:] else 0.0
