import pytest

from fitgap.errors import FitgapError
from fitgap.settings import Recipe
from fitgap.study.space import regularisation, search_space
from fitgap.study.tuning.selection import Candidate, select


def candidate(number, state, brier, **values):
    return Candidate(number, state, values, 5, brier, 0.01, regularisation(values))


def test_the_most_regularised_within_one_standard_error_is_chosen():
    tuning = select(
        [
            candidate(0, "complete", 0.100, l2_lambda=1, max_norm=2),
            candidate(1, "complete", 0.109, l2_lambda=1, max_norm=0.5),
            candidate(2, "complete", 0.105, l2_lambda=0.1, max_norm=2),
            candidate(3, "complete", 0.111, l2_lambda=90, max_norm=0.3),
            candidate(4, "pruned", 0.050, l2_lambda=99, max_norm=0.3),
        ],
        count=100,
        seconds=1,
    )
    assert (tuning.best.number, tuning.close, tuning.chosen.number) == (0, [0, 1, 2], 1)


def test_a_search_in_which_everything_diverged_says_so():
    with pytest.raises(FitgapError, match="every candidate"):
        select([candidate(0, "diverged", None)], count=100, seconds=1)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, "l2_lambda dropout zoom learning_rate"),
        ({"l2": (0.1,), "learning_rate": 0.1}, "dropout zoom"),
        ({"model": "logistic", "reg": ("l2",), "augment": ()}, "l2_lambda learning_rate"),
        ({"model": "pretrained", "reg": (), "augment": ("zoom", "mixup")}, "mixup learning_rate"),
    ],
)
def test_only_what_is_on_and_not_given_is_searched(options, names):
    assert list(search_space(Recipe(**options))) == names.split()
