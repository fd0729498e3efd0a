import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as reference

from fitgap.scoring.intervals import accuracy_interval
from fitgap.scoring.metrics import class_scores, score


@given(st.integers(2, 5), st.integers(0, 999))
def test_scores_match_scikit_learn(classes, seed):
    random = np.random.default_rng(seed)
    labels = np.append(np.arange(classes), random.integers(classes, size=20))
    logits = random.normal(size=(len(labels), classes))
    predicted, scored = logits.argmax(axis=1), score(logits, labels)
    assert scored.accuracy == reference.accuracy_score(labels, predicted)
    assert scored.loss == pytest.approx(reference.log_loss(labels, softmax(logits, axis=1)))
    assert scored.balanced_accuracy == pytest.approx(
        reference.balanced_accuracy_score(labels, predicted)
    )
    assert scored.majority_accuracy == np.bincount(labels).max() / len(labels)
    found = [
        (c.precision, c.recall, c.f1, c.count) for c in class_scores(scored, "abcde"[:classes])
    ]
    expected = reference.precision_recall_fscore_support(labels, predicted, zero_division=0)
    np.testing.assert_allclose(found, np.transpose(expected))


def test_the_interval_is_wilsons():
    scored = score(np.tile([0.0, 1.0], (50, 1)), np.repeat([1, 0], [40, 10]))
    assert accuracy_interval(scored.accuracy, scored.count) == pytest.approx(
        (0.6696, 0.8876), abs=1e-4
    )
