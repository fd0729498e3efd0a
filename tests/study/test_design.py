import shlex
from types import SimpleNamespace

import numpy as np
import pytest

from fitgap.data.groups import equal_pairs
from fitgap.data.relatives import Relatives
from fitgap.errors import FitgapError
from fitgap.models.architecture import Problem
from fitgap.settings import CompareSettings, Recipe
from fitgap.settings.options import as_options, parse_options
from fitgap.study.arms import plan_arms
from fitgap.study.design import plan_study


def recipes(**options):
    settings = CompareSettings(augment=("flip", "zoom"), **options)  # as a job settles auto-flip
    return {arm.name: arm.recipe for arm in plan_arms(settings)}


def bare(**on):
    return Recipe(**{"reg": (), "augment": (), "early_stop": False} | on)


def test_the_default_arms_each_switch_on_one_thing():
    assert recipes(l1=(0.5,)) == {
        "baseline": bare(),
        "l2": bare(reg=("l2",)),
        "l1": bare(reg=("l1",), l1=(0.5,)),
        "dropout": bare(reg=("dropout",)),
        "augment": bare(augment=("flip", "zoom")),
        "early-stop": bare(early_stop=True),
        "all": Recipe(reg=("l2", "l1", "dropout"), l1=(0.5,)),
    }


def test_any_regulariser_can_be_named_as_an_arm():
    assert recipes(arms=("cutmix", "weight-average", "test-flips")) == {
        "baseline": bare(),
        "weight-average": bare(reg=("weight-average",)),
        "cutmix": bare(augment=("cutmix",)),
        "test-flips": bare(test_flips=True),
    }


def test_another_model_or_backbone_is_an_arm_with_its_own_shape_and_rate():
    chosen = {"model": "mlp", "widths": (9,), "learning_rate": 0.5}
    assert recipes(arms=("fastnet", "pretrained", "resnet18"), **chosen) == {
        "baseline": bare(**chosen),
        "fastnet": bare(model="fastnet"),
        "pretrained": bare(model="pretrained"),
        "resnet18": bare(model="pretrained", backbone="resnet18"),
    }


def test_own_arms_sweeps_and_leaving_one_out():
    assert recipes(
        arm=("wide: --widths 8,9 --early-stop",), sweep="max-norm=1, 2", arms=("l2",)
    ) == {
        "baseline": bare(),
        "l2": bare(reg=("l2",)),
        "max-norm=1": bare(reg=("max-norm",), max_norm=1),
        "max-norm=2": bare(reg=("max-norm",), max_norm=2),
        "wide": bare(widths=(8, 9), early_stop=True),
    }
    assert recipes(leave_one_out=True, reg=("l2", "dropout"), zoom=0.3) == {
        "all": Recipe(zoom=0.3),
        "no-l2": Recipe(reg=("dropout",), zoom=0.3),
        "no-dropout": Recipe(reg=("l2",), zoom=0.3),
        "no-augment": Recipe(augment=()),
        "no-early-stop": Recipe(early_stop=False, zoom=0.3),
    }


def test_a_recipe_survives_being_written_as_options():
    for recipe in recipes(l2=(0, 0, 0, 1e-5, 0), model="cnn", class_weights=True).values():
        assert parse_options(Recipe, shlex.split(as_options(recipe))) == recipe


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arms": ("l3",)}, "has no l3"),
        ({"arms": ("baseline",)}, "only one arm"),
        ({"arm": ("../up: --reg l2",)}, "NAME: OPTIONS"),
        ({"arm": ("x: --l2 0.1",)}, "In the arm x: .*add l2 to --reg"),
        ({"arm": ("x: --bogus",)}, "(?s)In the arm x:.*--bogus"),
        ({"arm": ("Baseline: --reg l2",)}, "Two arms"),
        ({"sweep": "epochs=1,2"}, "--sweep takes"),
        ({"sweep": "dropout=0.5,1"}, "below 1"),
    ],
)
def test_bad_arms_say_why(options, message):
    with pytest.raises(FitgapError, match=message):
        recipes(**options)


def design_for(labels, groups, pool, side=8, **options):
    digests = [str(number) for number in range(len(labels))]
    relatives = [Relatives("share a group", equal_pairs(groups.tolist()), certain=True)]
    data = SimpleNamespace(labels=labels, relatives=relatives, digests=digests, classes="ab")
    settings = CompareSettings(**options)
    return plan_study(settings, plan_arms(settings), data, pool, Problem((side, side), 2))


def test_no_group_is_on_two_sides_and_the_test_set_is_on_none():
    groups, pool = np.arange(120) // 3, np.arange(99)
    design = design_for(groups % 2, groups, pool, learning_curve=(0.25, 0.5), repeats=2)
    for fold in design.folds:
        sides = [fold.train[1], fold.scored]
        assert sorted(np.concatenate(sides)) == list(pool)
        assert sum(len(set(groups[side])) for side in sides) == len(set(groups[pool]))
        assert set(fold.train[0.25]) < set(fold.train[0.5]) < set(fold.train[1])
    first, second = (
        np.concatenate([f.scored for f in design.folds if f.repeat == r]) for r in (0, 1)
    )
    assert sorted(first) == sorted(second) == list(pool) and list(first) != list(second)
    assert len({fold.seed for fold in design.folds}) == 10
    assert sum(each.fraction == 1 for each in design.trainings(design.arms, range(2))) == 6 * 10


def test_too_few_groups_for_the_folds():
    groups = np.arange(60) // 15
    with pytest.raises(FitgapError, match="too small for 5 folds"):
        design_for(groups % 2, groups, np.arange(60))


def test_only_the_strengths_of_standard_arms_that_were_not_given_are_searched():
    settings = CompareSettings(l1=(0.5,), arms=("l2", "l1", "all"), arm=("mine: --reg l2",))
    assert {arm.name: arm.searched for arm in plan_arms(settings)} == {
        "baseline": (),
        "l2": ("l2_lambda",),
        "l1": (),
        "all": ("dropout", "l2_lambda"),
        "mine": (),
    }


def design_of(count, **options):
    return design_for(np.arange(count) % 2, np.arange(count), np.arange(count), side=64, **options)


@pytest.mark.parametrize(
    ("count", "budget", "side", "folds"),
    [(200, 10, 32, 3), (500, 10, 32, 3), (3000, 10, 32, 3), (500, 100, 64, 5)],
)
def test_the_first_round_fits_the_budget_on_smaller_images_if_need_be(count, budget, side, folds):
    design = design_of(count, budget=budget)
    trainings = design.trainings(design.arms, range(design.fewest_repeats))
    work = sum(each.recipe.epochs * design.epoch_work(each.recipe) for each in trainings)
    assert 0.4 * budget < work <= budget and design.fold_count == folds
    assert design.problem.image_shape == (side, side)


def test_what_is_given_is_not_changed_to_fit_the_budget():
    assert design_of(500, size=64).problem.image_shape == (64, 64)
    design = design_of(500, epochs=70)
    assert {(arm.recipe.epochs, arm.open_ended) for arm in design.arms} == {(70, False)}
    assert design.problem.image_shape == (64, 64)
    for given, count in (({"folds": 3}, 6), ({"repeats": 3}, 15)):
        design = design_of(100, **given)
        assert design.budget is None and len(design.folds) == count
