import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import brier_score_loss

from fitgap.scoring.calibration import calibrated, helpful_temperature
from fitgap.scoring.intervals import estimate, verdict
from fitgap.scoring.metrics import brier, cross_entropy


def simulate(random, effect=0.0, run=1.0, image=0.0, group_size=1, folds=5, repeats=2, arms=6):
    """Each arm's change from a shared reference, with heavy-tailed luck in every training."""
    count = 200
    groups = np.arange(count) // group_size
    suits = image * random.normal(size=(count, arms))[groups]
    values, members = [], []
    for _ in range(repeats):
        fold_of = random.permutation(count // group_size)[groups] % folds
        for fold in range(folds):
            at = np.flatnonzero(fold_of == fold)
            scores = run * random.standard_t(4, arms + 1) + random.normal(size=(len(at), arms + 1))
            values.append(scores[:, 1:] - scores[:, :1] + suits[at] + effect)
            members.append(groups[at])
    return estimate(values, members, comparisons=arms, resamples=300)


@pytest.mark.parametrize(
    "world",
    [
        {"run": 0.1},
        {"run": 3.0},
        {"run": 3.0, "folds": 3, "repeats": 1},
        {"run": 3.0, "repeats": 5, "arms": 1},
        {"run": 0.1, "image": 3.0, "group_size": 10},
    ],
    ids=str,
)
def test_arms_with_no_effect_get_a_false_verdict_in_at_most_one_study_in_twenty(world):
    random = np.random.default_rng(0)
    false = [{verdict(e) for e in simulate(random, **world)} != {"unclear"} for _ in range(1500)]
    print(world, np.mean(false))
    assert np.mean(false) <= 0.05


def test_an_effect_of_the_detectable_size_is_found_about_four_times_in_five():
    random = np.random.default_rng(1)
    size = np.mean([e.detectable for _ in range(50) for e in simulate(random, run=0.5)])
    for sign, expected in ((-1, "helps"), (1, "hurts")):
        found = [verdict(e) for _ in range(60) for e in simulate(random, sign * size, run=0.5)]
        assert 0.72 < found.count(expected) / len(found) < 0.95
        assert set(found) == {expected, "unclear"}


def test_identical_arms_are_unclear():
    (change,) = estimate([np.zeros((5, 1))] * 3, np.arange(15).reshape(3, 5))
    assert verdict(change) == "unclear"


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
