import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri, softmax
from sklearn.metrics import brier_score_loss

from fitgap.scoring.calibration import calibrated, helpful_temperature
from fitgap.scoring.intervals import (
    ERROR_RATE_AT_END,
    ERROR_RATE_TO_STOP,
    Estimate,
    allowance_among,
    error_rate_for_each,
    estimate,
    verdict,
)
from fitgap.scoring.metrics import brier, cross_entropy

STUDIES = int(os.environ.get("FITGAP_SIMULATED_STUDIES", 500))


def simulate(random, effect=0.0, **world):
    values, members = changes(random, effect, **world)
    return estimate(values, members, allowance_among(values, members))


def changes(random, effect=0.0, run=1.0, image=0.0, group_size=1, folds=5, repeats=2, arms=6):
    """Each arm's change from a shared reference, with heavy-tailed luck in every training."""
    count = 200
    groups = np.arange(count) // group_size
    suits = image * random.normal(size=(count, arms))[groups]
    values, members = [], []
    for _ in range(repeats):
        fold_of = random.permutation(count // group_size)[groups] % folds
        for fold in range(folds):
            at = np.flatnonzero(fold_of == fold)
            scores = np.array(run) * random.standard_t(4, arms + 1) + random.normal(
                size=(len(at), arms + 1)
            )
            values.append(scores[:, 1:] - scores[:, :1] + suits[at] + effect)
            members.append(groups[at])
    return values, members


def judged(change):
    return verdict(change, reference_brier=0, acted=True)


@pytest.mark.parametrize(
    "world",
    [
        {"run": 0},
        {"run": 0.1},
        {"run": 0.3},
        {"run": 3.0},
        {"run": 0.1, "image": 1.0},
        {"run": [3.0] + [0] * 6, "folds": 3},  # only the reference is unsteady
        {"run": [0] * 5 + [3.0] * 2, "folds": 3},
        {"run": 0.2, "folds": 3},
        {"run": 0.1, "repeats": 1},
        {"run": 0.3, "repeats": 1},
        {"run": 0.3, "folds": 3, "repeats": 1},
        {"run": 3.0, "folds": 3, "repeats": 1},
        {"run": 3.0, "repeats": 5, "arms": 1},
        {"run": 0.1, "image": 3.0, "group_size": 10},
    ],
    ids=str,
)
def test_at_most_one_study_in_twenty_has_a_false_verdict_and_intervals_are_not_too_wide(world):
    random = np.random.default_rng(0)
    studies = [simulate(random, **world) for _ in range(STUDIES)]
    false = np.mean([{judged(e) for e in study} != {"unclear"} for study in studies])
    values, reaches = (
        np.array([[getattr(e, n) for e in s] for s in studies]) for n in ("value", "reach")
    )
    width = reaches.mean() / np.quantile(np.abs(values).max(axis=1), 0.95)
    print(world, f"{false:.1%}, {width:.2f}")
    assert false <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / STUDIES)  # the simulation's own error
    assert width < 1.3 or world.get("folds", 5) * world.get("repeats", 2) < 10


@pytest.mark.parametrize(("folds", "looks"), [(5, range(1, 6)), (3, range(2, 9))], ids=["5", "3"])
def test_the_error_rate_holds_when_arms_stop_as_soon_as_they_are_decided(folds, looks):
    random, false = np.random.default_rng(0), np.zeros(len(looks))
    for _ in range(STUDIES):
        values, members = changes(random, run=0.3, folds=folds, repeats=looks[-1])
        rates = [
            allowance_among(values[: folds * looks[0]], members[: folds * looks[0]], r)
            for r in (ERROR_RATE_TO_STOP, ERROR_RATE_AT_END)
        ]
        stopped = False
        for look, repeats in enumerate(looks):
            so_far = values[: folds * repeats], members[: folds * repeats]
            stops, ends = ({*map(judged, estimate(*so_far, r))} != {"unclear"} for r in rates)
            false[look] += stopped or ends
            stopped |= stops
    print(folds, false / STUDIES)
    assert false.max() / STUDIES <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / STUDIES)


def test_the_allowance_for_several_arms_is_dunnetts():
    scores = np.random.default_rng(0).normal(size=(50_000, 7))
    limits = [
        ndtri(1 - error_rate_for_each(changes) / 2)
        for changes in (scores[:, 1:] - scores[:, :1], scores[:, 1:], scores[:, :1])
    ]
    assert limits == pytest.approx([2.57, 2.63, 1.96], abs=0.01)  # his table, Sidak's, and one arm


@pytest.mark.parametrize(
    ("low", "high", "acted", "expected"),
    [
        (-0.009, 0.009, True, "negligible"),
        (-0.009, 0.009, False, "unclear"),
        (-0.011, 0.001, True, "unclear"),
        (-0.009, -0.001, True, "helps"),
        (0.001, 0.009, False, "hurts"),
    ],
)
def test_only_an_arm_that_acted_and_stayed_within_a_twentieth_is_negligible(
    low, high, acted, expected
):
    assert verdict(Estimate((low + high) / 2, low, high, 0), 0.2, acted) == expected


def test_an_effect_of_the_detectable_size_is_found_about_four_times_in_five():
    random = np.random.default_rng(1)
    size = np.mean([e.detectable for _ in range(50) for e in simulate(random, run=0.5)])
    for sign, expected in ((-1, "helps"), (1, "hurts")):
        found = [judged(e) for _ in range(60) for e in simulate(random, sign * size, run=0.5)]
        assert 0.72 < found.count(expected) / len(found) < 0.95
        assert set(found) == {expected, "unclear"}


def test_identical_arms_are_unclear():
    (change,) = estimate([np.zeros((5, 1))] * 3, np.arange(15).reshape(3, 5))
    assert judged(change) == "unclear"


def drawn(random, count=4000):
    logits = random.normal(0, 2, (count, 3))
    return logits, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


@given(st.floats(0.01, 100))
def test_being_more_or_less_confident_changes_nothing(scale):
    logits, labels = drawn(np.random.default_rng(0), 60)
    plain, scaled = (calibrated(x[30:], x[:30], labels[:30]) for x in (logits, scale * logits))
    np.testing.assert_allclose(scaled, plain, atol=1e-5)


def test_calibration_recovers_the_true_probabilities_and_brier_is_scikit_learns():
    logits, labels = drawn(np.random.default_rng(0))
    probabilities = calibrated(7 * logits, 7 * logits, labels)
    np.testing.assert_allclose(probabilities, softmax(logits, axis=1), atol=0.02)
    expected = brier_score_loss(labels, probabilities, scale_by_half=True)
    assert brier(probabilities, labels).mean() == pytest.approx(expected)


@pytest.mark.parametrize(("classes", "count"), [(2, 30), (6, 60), (6, 300), (50, 100)])
def test_calibration_is_about_as_sure_as_it_is_right_and_keeps_good_probabilities(classes, count):
    random, excess, losses = np.random.default_rng(0), [], []
    for _ in range(60):
        logits = random.normal(0, 7, (count + 500, classes))
        labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
        dev, rest = (logits[:count], labels[:count]), (logits[count:], labels[count:])
        answers = calibrated(rest[0], *dev)
        excess.append(answers.max(axis=1).mean() - np.mean(answers.argmax(axis=1) == rest[1]))
        losses.append([brier(p, rest[1]).mean() for p in (answers, softmax(rest[0], axis=1))])
        cooled = dev[0] / helpful_temperature(*dev)
        assert cross_entropy(cooled, dev[1]).mean() <= cross_entropy(*dev).mean()
    ours, ideal = np.mean(losses, axis=0)
    assert abs(np.mean(excess)) < 0.02 and ours < 1.05 * ideal


def test_a_dev_set_with_no_mistakes_does_not_prove_certainty():
    logits = np.eye(3)[np.arange(9) % 3]
    assert calibrated(logits, logits, np.arange(9) % 3).max() == pytest.approx(0.95, abs=1e-3)
