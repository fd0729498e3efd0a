"""Smoothing, averaging, annealing, test flips, Muon and fastnet, each against a reference."""

from dataclasses import replace

import keras
import numpy as np
import pytest
from scipy.special import softmax

from fitgap.models.muon import orthogonalised
from fitgap.models.stock import stock_model
from fitgap.settings import Recipe
from fitgap.training.plan import plan_optimisation
from support import PLAIN, picture, scored, tinted, trainer_for

pytestmark = pytest.mark.both_backends

IMAGES, LABELS = tinted(30, classes=3, side=4)
EVERY = np.arange(30)
BY_HAND = replace(PLAIN, learning_rate=0.05, epochs=40)


def by_hand(rates, smoothing=0.0):
    """The kernel before each step of full-batch gradient descent, and after the last."""
    x, targets = IMAGES.reshape(30, -1) / 255, np.eye(3)[LABELS] * (1 - smoothing) + smoothing / 3
    kernels, bias = [np.zeros((48, 3))], np.zeros(3)
    for rate in rates:
        errors = (softmax(x @ kernels[-1] + bias, axis=1) - targets) / 30
        kernels.append(kernels[-1] - rate * x.T @ errors)
        bias = bias - rate * errors.sum(axis=0)
    return kernels


@pytest.fixture(scope="module")
def trainer():
    return trainer_for(IMAGES, LABELS, [replace(BY_HAND, reg=("weight-average",))], 30)


def kernel_after(trainer, **changes):
    return trainer.fit(replace(BY_HAND, **changes), EVERY, EVERY, 0).weights["output/kernel"]


def test_label_smoothing_trains_on_soft_labels_and_scores_on_true_ones(trainer):
    recipe = replace(BY_HAND, reg=("label-smoothing",), label_smoothing=0.3)
    run = trainer.fit(recipe, EVERY, EVERY, 0)
    found = run.weights["output/kernel"]
    np.testing.assert_allclose(found, by_hand([0.05] * 40, smoothing=0.3)[-1], atol=1e-6)
    truth = softmax(run.logits(EVERY), axis=1)[EVERY, LABELS]
    assert run.history[-1].dev_loss == pytest.approx(-np.log(truth).mean())


def test_a_linear_schedule_climbs_and_then_falls_to_zero(trainer):
    rates = np.interp(np.arange(40) + 0.5, [0, 2, 40], [0, 0.05, 0])
    np.testing.assert_allclose(
        kernel_after(trainer, schedule="linear"), by_hand(rates)[-1], atol=1e-6
    )


def test_the_averaged_weights_are_the_ones_scored_and_kept(trainer):
    recipe = replace(BY_HAND, reg=("weight-average",), weight_average=0.5)
    run = trainer.fit(recipe, EVERY, EVERY, 0)
    # At a share of a half, each step counts in proportion to its number.
    expected = np.average(by_hand([0.05] * 40)[1:], axis=0, weights=np.arange(40) + 1)
    np.testing.assert_allclose(run.weights["output/kernel"], expected, atol=1e-6)
    answers = np.array(stock_model(run.architecture, run.strengths, run.weights)(IMAGES))
    assert run.history[-1].dev_loss == pytest.approx(-np.log(answers[EVERY, LABELS]).mean(), 1e-5)


def test_test_flips_average_both_sides_in_the_scores_and_in_the_model(trainer):
    run = trainer.fit(replace(BY_HAND, test_flips=True), EVERY, EVERY, 0)
    kernel, bias = run.weights.values()
    both = (IMAGES / 255 + IMAGES[:, :, ::-1] / 255).reshape(30, -1) / 2 @ kernel + bias
    np.testing.assert_allclose(run.logits(EVERY), both, atol=1e-5)
    model = stock_model(run.architecture, run.strengths, run.weights, test_flips=True)
    np.testing.assert_allclose(model(IMAGES), softmax(both, axis=1), atol=1e-5)


def test_muon_keeps_the_singular_vectors_and_evens_out_the_values():
    matrix = np.random.default_rng(0).normal(size=(72, 8)) * np.geomspace(1, 15, 8)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    values = left.T @ np.array(orthogonalised(matrix.astype("float32"))) @ right.T
    np.testing.assert_allclose(values, np.diag(values.diagonal()), atol=1e-4)
    assert values.diagonal().min() > 0.6 and values.diagonal().max() < 1.25


def test_fastnet_whitens_learns_and_scores_a_tiny_set_as_it_trained():
    images = np.stack([np.array(picture(seed, (17, 17))) for seed in range(24)])
    images = (images * 0.8 + np.random.default_rng(0).uniform(0, 50, images.shape)).astype("uint8")
    labels, every = np.arange(24) % 2, np.arange(24)
    recipe = Recipe(model="fastnet", widths=(16, 32), reg=(), augment=(), epochs=25)
    trainer = trainer_for(images, labels, [recipe], 24)
    run = trainer.fit(recipe, every, every, seed=0)
    assert (
        scored(run, labels, every).accuracy == 1 and len(run.history) == 25 and run.best_epoch > 18
    )

    model = stock_model(run.architecture, run.strengths, run.weights)
    np.testing.assert_allclose(model(images), model(images, training=True), atol=0.05)
    rectified = np.array(keras.Model(model.input, model.get_layer("whiten").output)(images))
    whitened = (rectified[..., :12] - rectified[..., 12:]).reshape(-1, 12)
    np.testing.assert_allclose(np.cov(whitened, rowvar=False), np.eye(12), atol=0.15)


def test_muons_default_rate_falls_in_a_long_run_and_a_given_one_stands():
    fastnet = Recipe(model="fastnet")
    rates = [plan_optimisation(fastnet, steps).learning_rate for steps in (100, 750, 3000)]
    assert rates == pytest.approx([0.1, 0.1, 0.05])
    assert plan_optimisation(replace(fastnet, learning_rate=0.2), 3000).learning_rate == 0.2
