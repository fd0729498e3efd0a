"""What L1 does: exact zeros, and for logistic regression the whole path over its strength."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import softmax

from fitgap.scoring.metrics import cross_entropy

_GROWTH = 100  # weights let into the problem at a time


def stored_bytes(kernel: np.ndarray) -> tuple[int, int]:
    """Return a kernel's size when dense, and as compressed sparse rows with one row a unit."""
    rows = csr_array(kernel.reshape(-1, kernel.shape[-1]).T)
    return kernel.nbytes, rows.data.nbytes + rows.indices.nbytes + rows.indptr.nbytes


def with_reference_class(logits: np.ndarray) -> np.ndarray:
    """Return logits for every class. As in the network, a single logit z stands for (0, z)."""
    return np.pad(logits, [(0, 0), (1, 0)]) if logits.shape[1] == 1 else logits


def zeroing_factor(features: np.ndarray, labels: np.ndarray, outputs: int) -> float:
    """Return the least L1 factor at which every weight is zero."""
    truth = np.eye(max(2, outputs))[labels][:, -outputs:]
    return float(np.abs(features.T @ (truth.mean(axis=0) - truth)).max() / len(labels))


def l1_path(
    features: np.ndarray, labels: np.ndarray, outputs: int, factors: Sequence[float]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the kernel and bias that minimise mean cross-entropy + factor * sum(|w|), in turn.

    Each starts from the last, and only weights that the penalty cannot hold at zero take part.
    """
    mean = features.mean(axis=0)
    centred = features - mean
    kernel, bias = np.zeros((features.shape[1], outputs)), np.zeros(outputs)
    for factor in factors:
        active = np.abs(kernel).sum(axis=1) > 0
        while True:
            kernel[active], bias = _solve(centred[:, active], labels, kernel[active], bias, factor)
            _, errors = _loss(centred[:, active] @ kernel[active] + bias, labels)
            urge = np.abs(centred.T @ errors.astype(centred.dtype)).max(axis=1) * ~active
            entering = np.argsort(urge)[-_GROWTH:]
            entering = entering[urge[entering] > factor * (1 + 1e-4)]
            if not len(entering):
                break
            active[entering] = True
        yield kernel.copy(), bias - mean @ kernel


def _loss(logits: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """Mean cross-entropy, and its gradient in `logits`."""
    full = with_reference_class(logits)
    errors = softmax(full, axis=1) - np.eye(full.shape[1])[labels]
    return cross_entropy(full, labels).mean(), errors[:, -logits.shape[1] :] / len(labels)


def _solve(
    features: np.ndarray, labels: np.ndarray, kernel: np.ndarray, bias: np.ndarray, factor: float
) -> tuple[np.ndarray, np.ndarray]:
    """With w = up - down, both at least 0, the problem is smooth, and the bounds give the zeros."""
    size, features = kernel.size, features.astype(float)

    def unpack(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (x[:size] - x[size : 2 * size]).reshape(kernel.shape), x[2 * size :]

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        weights, offset = unpack(x)
        loss, errors = _loss(features @ weights + offset, labels)
        slope = (features.T @ errors).ravel()
        gradient = np.hstack([factor + slope, factor - slope, errors.sum(axis=0)])
        return loss + factor * x[: 2 * size].sum(), gradient

    start = np.hstack([kernel.clip(0).ravel(), (-kernel).clip(0).ravel(), bias])
    bounds = [(0, None)] * (2 * size) + [(None, None)] * len(bias)
    options = {"ftol": 0, "gtol": 1e-4 * factor}
    return unpack(minimize(objective, start, jac=True, bounds=bounds, options=options).x)
