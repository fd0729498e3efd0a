"""The ridge path against scikit-learn, and what nesting promises."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn.linear_model import Ridge

from fitgap.data.relatives import Relatives, sharing
from fitgap.scoring.intervals import accuracy_interval, cross_validated_interval
from fitgap.scoring.metrics import score
from fitgap.scoring.neighbours import nearest
from fitgap.scoring.suspects import doubts
from fitgap.study.folds import Dealing, plan_even_folds
from fitgap.study.label_check import held_out_logits
from fitgap.study.tuning.nested import FoldHeads, Nested
from fitgap.training.ridge import solve_path


def clusters(labels, apart=0.5, width=30, seed=0):
    random = np.random.default_rng(seed)
    centres = apart * random.normal(size=(labels.max() + 1, width))
    return (centres[labels] + random.normal(size=(len(labels), width))).astype(np.float32)


def folds_of(labels, count=5, groups=None, repeats=1, pool=None):
    collection = SimpleNamespace(
        labels=labels,
        relatives=[] if groups is None else [Relatives("", sharing(groups + 1), certain=True)],
        digests=[str(at) for at in range(len(labels))],
        is_kept=np.ones(len(labels), bool),
    )
    return plan_even_folds(Dealing(0, count, repeats), collection, np.arange(pool or len(labels)))


def out_of_fold(labels, folds, *feature_sets):
    nested = Nested(folds)
    for features in feature_sets:
        nested.consider(FoldHeads(features, labels, labels.max() + 1, folds))
    return nested.out_of_fold()[1]


@given(st.integers(2, 60), st.integers(1, 40), st.integers(2, 5), st.floats(-1, 3))
def test_the_path_is_scikit_learns_ridge_for_tall_and_wide_sets(count, width, classes, power):
    labels, strength = np.arange(count) % classes, 10**power
    features = clusters(labels, width=width) + 3
    path = solve_path(features, labels, np.bincount(labels, minlength=classes))
    theirs = Ridge(strength).fit(features.astype(float), np.eye(classes)[labels])
    new = clusters(labels, width=width, seed=1) + 3
    for ours in (path.head(strength)(new), path.scores(new, [strength])[0]):
        np.testing.assert_allclose(ours, theirs.predict(new), atol=5e-3)
    hat = Ridge(strength).fit(features.astype(float), np.eye(count)).predict(features)
    assert path.effective_parameters(strength) == pytest.approx(np.trace(hat) - 1, abs=1e-2)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 6)), min_size=5, max_size=40))
def test_folds_score_each_image_once_and_keep_groups_whole_however_small_a_class(families):
    classes, sizes = np.array(families).T
    labels, groups = classes.repeat(sizes), np.arange(len(sizes)).repeat(sizes)
    folds = folds_of(labels, groups=groups)
    assert sorted(np.concatenate([fold.scored for fold in folds])) == [*range(len(labels))]
    for fold in folds:
        assert len(fold.scored) and not set(groups[fold.scored]) & set(groups[fold.train[1]])
        assert set(labels[fold.train[1]]) >= set(np.flatnonzero(np.bincount(classes) > 1))


def test_a_folds_labels_have_no_say_in_its_features_lambda_or_calibration():
    labels = np.repeat([0, 1, 2], [120, 60, 20])
    folds, sets = folds_of(labels), [clusters(labels, a, seed=n) for n, a in enumerate((0.3, 0.4))]
    scored, changed = folds[2].scored, labels.copy()
    changed[scored] = labels[scored[::-1]]
    before, after = (out_of_fold(each, folds, *sets) for each in (labels, changed))
    assert np.array_equal(before[scored], after[scored]) and not np.allclose(before, after)


def test_choosing_among_many_useless_features_still_scores_at_chance():
    labels = np.arange(200) % 2
    useless = [clusters(labels, apart=0, seed=seed) for seed in range(12)]
    logits = out_of_fold(labels, folds_of(labels, repeats=2), *useless)
    assert score(logits, labels).accuracy < 0.57 and softmax(logits, 1).max(1).mean() < 0.6


def test_later_features_are_taken_only_if_they_gain():
    labels = np.arange(300) % 3
    weak, strong = (clusters(labels, apart, seed=n) for n, apart in enumerate((0.2, 0.6)))
    folds = folds_of(labels)
    alone = out_of_fold(labels, folds, strong)
    for order in ((weak, strong), (strong, weak)):
        assert np.array_equal(out_of_fold(labels, folds, *order), alone)


def test_holding_an_image_out_does_not_count_against_its_own_class():
    labels = np.arange(20) % 10
    logits = out_of_fold(labels, folds_of(labels, 10), clusters(labels, 1, width=100))
    assert score(logits, labels).accuracy >= 0.9
    groups, accuracies = np.arange(100) // 10, []
    for seed in range(8):  # with no signal, and each fold all of one class
        features = clusters(groups, apart=0, seed=seed)
        logits = out_of_fold(groups % 2, folds_of(groups % 2, 10, groups), features)
        accuracies.append(score(logits, groups % 2).accuracy)
    assert np.mean(accuracies) > 0.42


def test_relatives_cannot_flatter_the_score():
    groups = np.arange(240) // 6
    labels, features = groups % 2, clusters(groups, apart=3, width=60)
    parted, whole = (
        score(out_of_fold(labels, folds_of(labels, groups=each), features), labels).accuracy
        for each in (None, groups)
    )
    assert parted > 0.95 and whole < 0.7


def test_the_interval_and_the_confidence_hold_on_new_images():
    covered, overconfidence = [], []
    for seed in range(40):
        labels = np.random.default_rng(seed).choice(3, 5200, p=[0.6, 0.3, 0.1])
        features, folds = clusters(labels, 0.35, seed=seed), folds_of(labels, pool=200)
        is_right = out_of_fold(labels, folds, features).argmax(axis=1) == labels[:200]
        low, high = cross_validated_interval(is_right, np.arange(200))
        assert high - low < 1.3 * np.ptp(accuracy_interval(is_right.mean(), 200))
        heads = FoldHeads(features, labels, labels.max() + 1, folds)
        logits = heads.logits(heads.choose())[200:]
        accuracy = score(logits, labels[200:]).accuracy
        covered.append(low <= accuracy <= high)
        overconfidence.append(softmax(logits, axis=1).max(axis=1).mean() - accuracy)
    assert np.mean(covered) >= 0.9 and abs(np.mean(overconfidence)) < 0.03


def test_balancing_trades_accuracy_for_the_rare_class():
    labels = np.random.default_rng(0).choice(2, 5000, p=[0.92, 0.08])
    features, folds = clusters(labels, 0.25), folds_of(labels, pool=600)
    heads = [
        FoldHeads(features, labels, labels.max() + 1, folds, balances=each)
        for each in (False, True)
    ]
    plain, balanced = (score(h.logits(h.choose())[600:], labels[600:]) for h in heads)
    assert plain.accuracy > balanced.accuracy
    assert balanced.balanced_accuracy > plain.balanced_accuracy + 0.05


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_interval_is_wilsons_and_copies_do_not_narrow_it(count, share):
    right = round(share * count)
    theirs = binomtest(right, count).proportion_ci(method="wilson")
    assert accuracy_interval(right / count, count) == pytest.approx(tuple(theirs), abs=1e-9)
    is_right, groups = np.arange(count) < right, np.arange(count)
    assert cross_validated_interval(is_right.repeat(4), groups.repeat(4)) == pytest.approx(
        cross_validated_interval(is_right, groups)
    )


def test_flipped_labels_come_first_and_nothing_is_fitted_outside_the_folds():
    truth, random = np.arange(600) % 5, np.random.default_rng(0)
    labels, flipped = truth.copy(), random.choice(600, 60, replace=False)
    labels[flipped] = (truth[flipped] + random.integers(1, 5, 60)) % 5
    features, folds = clusters(truth, 0.7), folds_of(labels, 10, pool=450)
    logits = held_out_logits(features, labels, 5, folds)
    surprise, suggested, _ = doubts(logits, labels)
    assert np.isin(np.argsort(-surprise)[:60], flipped).mean() >= 0.9
    assert np.mean(suggested[flipped] == truth[flipped]) >= 0.9
    labels[450:] = 0
    assert np.array_equal(held_out_logits(features, labels, 5, folds), logits)


def test_neighbours_are_the_nearest_outside_the_group():
    features, groups, among = clusters(np.arange(40) // 2, 2), np.arange(40) // 2, np.arange(30)
    unit = features / np.linalg.norm(features, axis=1, keepdims=True)
    found = nearest(features, np.arange(40), among, groups, 3)
    for at, own in enumerate(found.positions.tolist()):
        others = [other for other in among if groups[other] != groups[at]]
        assert own == sorted(others, key=lambda other: -unit[at] @ unit[other])[:3]
