import math

import pytest

from fitgap.settings import Recipe
from fitgap.study.strength_search import StrengthSearch
from fitgap.study.training import has_converged
from fitgap.training.plan import Schedule

BASELINE, CHANCE = (0.5, 0.1, 0.0, 0.0), math.log(2)


def search_for(name, switch, baseline=BASELINE):
    return StrengthSearch(Recipe(reg=(switch,), augment=()), (name,), baseline, (50, 50))


@pytest.mark.parametrize("ideal", [0.7, 3, 10, 40, 200, 500])
def test_it_reaches_a_strength_that_acts_but_lets_the_network_learn(ideal):
    search = search_for("l2_lambda", "l2")

    def held_back():
        return search.values["l2_lambda"] / (search.values["l2_lambda"] + 1.5 * ideal)

    tries = 1
    while search.rejects([CHANCE * held_back()]):
        tries += 1
    assert 0.1 <= held_back() <= 0.7 and tries <= 3 and search.epoch == 3


def test_a_rate_stays_in_its_range_and_is_not_tried_twice():
    search, tried = search_for("dropout", "dropout"), [0.6]
    while search.rejects([0.0]):
        tried.append(search.values["dropout"])
    assert tried == [0.6, 0.8]


@pytest.mark.parametrize("baseline", [(), (0.69, 0.68)])
def test_without_a_baseline_that_learnt_the_first_try_stands(baseline):
    assert not search_for("l2_lambda", "l2", baseline).rejects([0.69])


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ([0.5, 0.2, 0.01], True),
        ([0.01], False),  # still warming up
        ([0.69] * 5, False),  # a slow start
        ([0.5, *[0.3] * 8], True),
        ([0.9 - 0.05 * epoch for epoch in range(12)], False),
    ],
)
def test_a_run_ends_when_it_fits_or_gets_no_closer(losses, expected):
    assert has_converged(losses, Schedule(longest=60, shortest=6, patience=3)) is expected


def test_a_run_that_lags_behind_the_baseline_need_only_nearly_fit():
    losses, schedule = [0.6, 0.5, 0.3, 0.15], Schedule(longest=60, shortest=6, patience=3)
    assert [has_converged(losses, schedule, epochs) for epochs in (0, 4, 5)] == [False, True, False]
