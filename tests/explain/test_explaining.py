import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from fitgap.explain.curvature import SoftmaxRoots, measure_curvature
from fitgap.explain.inspection import describe_layers
from fitgap.explain.jacobian import Jacobian
from fitgap.explain.sparsity import l1_path, stored_bytes, zeroing_factor
from fitgap.models.network import TunableNetwork, values_of
from fitgap.models.optimizers import SGD
from fitgap.models.plain import CNN, MLP, Logistic
from fitgap.models.stock import stock_model
from support import strengths_for, tinted

pytestmark = pytest.mark.both_backends


def network_for(architecture):
    network = TunableNetwork(architecture, [])
    network.start_afresh("he", 0, images=None)
    return network


def test_curvature_gives_ridge_regressions_closed_form():
    images, labels = tinted(60, side=3)
    x, alpha = images.reshape(60, -1) / 255, 0.05
    x, y = x - x.mean(axis=0), labels - labels.mean()
    second = np.array([0.0, 1.0])  # of the logits (0, z), only z has a loss
    half_squared_error = SimpleNamespace(
        times=lambda v: v * second,
        transposed_times=lambda v: np.broadcast_to(v, (60, 2)) * second,
        solve_summed=lambda v: v / 60,
    )
    jacobian = Jacobian(network_for(Logistic((3, 3), 2)), images)
    found = measure_curvature(jacobian, half_squared_error, [alpha], probes=40)

    inverse = np.linalg.inv(x.T @ x + 60 * alpha * np.eye(27))
    ridge, least_squares = inverse @ x.T @ y, np.linalg.lstsq(x, y)[0]
    directions = np.linalg.eigh(x.T @ x)[1][:, ::-1][:, :16].T
    np.testing.assert_allclose(
        found.shrinkage, directions @ ridge / (directions @ least_squares), 1e-3
    )
    exact = np.trace(x @ inverse @ x.T)
    assert abs(found.effective_parameters - exact) < 3 * found.standard_error + 0.1 < 1


@pytest.mark.parametrize("alphas", [(0.02, 0.02, 0.02), (0.02, 0.005, 0.0)])
def test_curvature_matches_a_dense_eigendecomposition_of_a_tiny_network(alphas):
    architecture = CNN((4, 4), 3, filters=(2,), units=(4,), activation="tanh")
    network, (images, _) = network_for(architecture), tinted(25, classes=3, side=4)
    jacobian = Jacobian(network, images)
    found = measure_curvature(jacobian, SoftmaxRoots(jacobian.logits), alphas, probes=24)

    weights = [weight.astype(float) for weight in values_of(network.state).values()]

    def logits():  # the network again, in NumPy
        padded = np.pad(images / 127.5 - 1, [(0, 0), (1, 1), (1, 1), (0, 0)])
        patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
        maps = np.tanh(np.einsum("nhwcij,ijcf->nhwf", patches, weights[0]) + weights[1])
        pooled = maps.reshape(25, 2, 2, 2, 2, 2).max(axis=(2, 4)).reshape(25, -1)
        return np.tanh(pooled @ weights[2] + weights[3]) @ weights[4] + weights[5]

    base, columns = logits(), []
    for kernel, alpha in zip(weights[::2], alphas, strict=True):
        for index in np.ndindex(kernel.shape) if alpha else ():
            kernel[index] += 1e-7
            columns.append((logits() - base) / 1e-7 * np.sqrt(max(alphas) / alpha))
            kernel[index] -= 1e-7
    dense = np.stack([*columns, *np.broadcast_to(np.eye(3)[:, None], (3, 25, 3))], axis=2)
    hessians = [np.diag(p) - np.outer(p, p) for p in softmax(base, axis=1)]
    full = np.einsum("nci,ncd,ndj->ij", dense, hessians, dense) / 25
    free_bias = full[:-3, -3:] @ np.linalg.pinv(full[-3:, -3:], 1e-8) @ full[-3:, :-3]
    values = np.linalg.eigvalsh(full[:-3, :-3] - free_bias)[::-1]
    np.testing.assert_allclose(found.eigenvalues, values[:16], rtol=2e-3)
    exact = np.sum(values / (values + 0.02))
    assert abs(found.effective_parameters - exact) < 3 * found.standard_error + 0.1 < 3


@pytest.mark.parametrize("classes", [2, 3])
def test_the_l1_path_starts_from_nothing_and_matches_scikit_learn(classes):
    images, labels = tinted(90, classes, side=7)
    x, outputs = images.reshape(90, -1) / 255, 1 if classes == 2 else 3
    top = zeroing_factor(x, labels, outputs)
    (none, _), (first, _), (kernel, _) = l1_path(x, labels, outputs, [top, 0.99 * top, top / 4])
    assert (np.count_nonzero(none), np.count_nonzero(first)) == (0, 1)
    reference = LogisticRegression(
        alpha=90 * top / 4, l1_ratio=1, solver="saga", tol=1e-8, max_iter=10**5
    ).fit(x - x.mean(axis=0), labels)
    np.testing.assert_allclose(kernel.T, reference.coef_, atol=5e-3)
    assert np.array_equal(kernel.T == 0, reference.coef_ == 0)


def test_on_a_diagonal_quadratic_l1_is_soft_thresholding():
    architecture, alpha = Logistic((2, 2), 2), 0.4
    network, strengths = network_for(architecture), strengths_for(architecture, l1=alpha)
    (kernel,), optimizer = network.kernels, SGD(network, [strengths])
    optimizer.tune(strengths, learning_rate=0.5)
    best, curvature = np.linspace(-1, 1, 12)[:, None], np.linspace(0.7, 2, 12)[:, None]
    for _ in range(40):
        optimizer.apply([(curvature * (kernel.numpy() - best)).astype("float32")], [kernel])
    expected = np.sign(best) * np.maximum(np.abs(best) - alpha / curvature, 0)
    np.testing.assert_allclose(kernel.numpy(), expected, atol=1e-5)
    assert np.array_equal(kernel.numpy() == 0, expected == 0) and (expected == 0).sum() > 2


def test_layers_are_described_as_numpy_finds_them():
    architecture = MLP((8, 8), 2, units=(20,), activation="tanh")
    weights, (images, _) = values_of(network_for(architecture).state), tinted(30)
    kernel, bias, *_ = weights.values()
    kernel[10:] = 0
    bias += 0.2
    model = stock_model(architecture, strengths_for(architecture, dropout=0.5), weights)
    hidden, output = describe_layers(model, architecture, images)
    sums = (images.reshape(30, -1) / 127.5 - 1) @ kernel + bias
    assert hidden.linear_share == pytest.approx(np.mean(np.abs(sums) < 0.5))
    assert (hidden.zeros, output.zeros, output.linear_share) == (182 * 20, 0, None)
    assert stored_bytes(kernel) == (192 * 20 * 4, 200 * 8 + 21 * 4)


def test_the_roots_take_memory_in_proportion_to_the_classes():
    logits = np.random.default_rng(0).normal(0, 3, (8, 20_000))
    tracemalloc.start()
    roots = SoftmaxRoots(logits)
    bias = roots.solve_summed(pull := roots.times(logits).sum(axis=0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * logits.nbytes  # one matrix of classes by classes would be 2,500 times
    np.testing.assert_allclose(
        roots.times(roots.transposed_times(bias[None])).sum(0), pull, atol=1e-8
    )
