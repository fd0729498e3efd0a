import numpy as np

from fitgap.data.groups import connect
from fitgap.data.relatives import shots


def groups(features):
    return connect(len(features), shots.find_shots(features, np.arange(len(features))).pairs)


def test_shots_of_one_object_are_joined_and_its_class_is_not(monkeypatch):
    monkeypatch.setattr(shots, "_SCORES_AT_ONCE", 5000)
    random, objects = np.random.default_rng(0), np.arange(240) % 60
    classes, own = random.normal(size=(3, 200)), random.normal(size=(60, 200))
    features = 9 + classes[objects % 3] + own[objects] + 0.4 * random.normal(size=(240, 200))
    assert np.array_equal(groups(features), objects)


def test_a_chain_of_likenesses_stops():
    angles = np.linspace(0, 2 * np.pi, 600)
    assert 5 < np.bincount(groups(np.stack([np.cos(angles), np.sin(angles)], axis=1))).max() <= 20
