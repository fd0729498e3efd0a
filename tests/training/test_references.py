"""The trainer against answers from elsewhere: the course, scikit-learn, and algebra."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from support import (
    PLAIN,
    REAL_DATA,
    load,
    needs_real_data,
    needs_tensorflow,
    scored,
    tinted,
    trainer_for,
)

pytestmark = pytest.mark.both_backends


def train(recipes, images, labels, dev=None):
    everything = np.arange(len(images))
    trainer = trainer_for(images, labels, recipes)
    return [trainer.fit(r, everything, everything if dev is None else dev, 0) for r in recipes]


@needs_real_data
@needs_tensorflow  # 4,000 epochs take JAX a minute
def test_the_courses_logistic_regression_with_and_without_l2():
    course = load(REAL_DATA / "catvnoncat")
    train, test = (np.flatnonzero(np.array(course.given_splits) == s) for s in ("train", "test"))
    plain = replace(PLAIN, learning_rate=0.005, epochs=2000)
    ridge = replace(plain, reg=("l2",), l2_lambda=(100,))
    trainer = trainer_for(course.images, course.labels, [plain, ridge], len(train), curve_images=2)
    for recipe, expected in ((plain, (0.9904, 0.70, 0.1356)), (ridge, (0.8995, 0.74, 0.3876))):
        run = trainer.fit(recipe, train, train[:1], seed=0)
        on_train = scored(run, course.labels, train)
        found = (on_train.accuracy, scored(run, course.labels, test).accuracy, on_train.loss)
        assert found == pytest.approx(expected, abs=2e-4)
    assert np.linalg.norm(run.weights["output/kernel"]) == pytest.approx(0.634, abs=1e-3)


@pytest.mark.parametrize(("optimizer", "rate"), [("sgd", 0.9), ("adam", 0.03)])
@pytest.mark.parametrize("kind", ["l2", "l1"])
def test_it_reaches_scikit_learns_optimum(kind, optimizer, rate):
    images, labels = tinted(120, side=2, tint=50)
    images[:, 1] //= 8  # dim pixels are worth less than L1 charges for them
    textbook_lambda = 3.0
    recipe = replace(
        PLAIN,
        reg=(kind,),
        optimizer=optimizer,
        learning_rate=rate,
        epochs=1000,
        **{f"{kind}_lambda": (textbook_lambda,)},
    )
    (run,) = train([recipe], images, labels)
    # scikit-learn minimises sum(loss) + alpha sum(w^2) / 2, or with alpha sum(|w|).
    reference = LogisticRegression(
        alpha=textbook_lambda / (2 if kind == "l1" else 1),
        l1_ratio=float(kind == "l1"),
        solver="saga",
        tol=1e-9,
        max_iter=100_000,
    ).fit(images.reshape(120, -1) / 255, labels)
    kernel, bias = run.weights.values()
    np.testing.assert_allclose(kernel[:, 0], reference.coef_[0], atol=0.01)
    np.testing.assert_allclose(bias, reference.intercept_, atol=0.01)
    assert np.array_equal(kernel[:, 0] == 0, reference.coef_[0] == 0)
    assert (kernel == 0).any() == (kind == "l1")


def test_l2_is_weight_decay_under_sgd_but_not_under_adam():
    images, labels = tinted(40)
    base = replace(PLAIN, model="mlp", widths=(6,), initializer="he", learning_rate=0.05, epochs=9)
    for optimizer, equal in (("sgd", True), ("adam", False)):
        recipes = [
            replace(base, optimizer=optimizer, reg=("l2",), l2_lambda=(20,)),
            replace(base, optimizer=optimizer, weight_decay=20 / 40),
        ]
        penalised, decayed = (
            np.hstack([w.ravel() for w in r.weights.values()])
            for r in train(recipes, images, labels)
        )
        assert np.allclose(penalised, decayed, atol=1e-6) == equal


def test_weight_decay_spares_biases():
    black, labels = np.zeros((40, 2, 2, 3), np.uint8), (np.arange(40) % 4 == 0).astype(int)
    plain = replace(PLAIN, optimizer="adam", initializer="he", learning_rate=0.1, epochs=10)
    free, decayed = train([plain, replace(plain, weight_decay=2.0)], black, labels)
    kernel, bias = free.weights.values()
    np.testing.assert_allclose(decayed.weights["output/kernel"], kernel * 0.8**10, rtol=1e-5)
    assert decayed.weights["output/bias"] == bias != 0


def test_class_weights_make_the_classes_count_equally():
    black, labels = np.zeros((40, 2, 2, 3), np.uint8), (np.arange(40) % 4 == 0).astype(int)
    plain = replace(PLAIN, learning_rate=2.0, epochs=30)
    unweighted, weighted = train([plain, replace(plain, class_weights=True)], black, labels)
    assert unweighted.weights["output/bias"] == pytest.approx(np.log(1 / 3), abs=1e-4)
    assert weighted.weights["output/bias"] == pytest.approx(0, abs=1e-4)
