import shlex
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fitgap.data.groups import equal_pairs
from fitgap.data.relatives import Relatives
from fitgap.errors import FitgapError
from fitgap.report.advice import train_command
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


def design_for(labels, groups, pool, **options):
    images = np.empty((len(labels), 8, 8, 3))
    digests = [str(number) for number in range(len(labels))]
    relatives = [Relatives("share a group", equal_pairs(groups.tolist()), certain=True)]
    data = SimpleNamespace(
        labels=labels, relatives=relatives, digests=digests, images=images, classes="ab"
    )
    settings = CompareSettings(**options)
    return plan_study(settings, plan_arms(settings), data, pool)


def test_no_group_is_on_two_sides_and_the_test_set_is_on_none():
    groups, pool = np.arange(120) // 3, np.arange(99)
    design = design_for(groups % 2, groups, pool, learning_curve=(0.25, 0.5))
    for fold in design.folds:
        sides = [fold.train[1], fold.dev, fold.scored]
        assert sorted(np.concatenate(sides)) == list(pool)
        assert sum(len(set(groups[side])) for side in sides) == len(set(groups[pool]))
        assert set(fold.train[0.25]) < set(fold.train[0.5]) < set(fold.train[1])
    first, second = (
        np.concatenate([f.scored for f in design.folds if f.repeat == r]) for r in (0, 1)
    )
    assert sorted(first) == sorted(second) == list(pool) and list(first) != list(second)
    assert len({fold.seed for fold in design.folds}) == 10
    assert sum(task.fraction == 1 for task in design.tasks()) == 6 * 10


def test_too_few_groups_for_the_folds():
    groups = np.arange(60) // 15
    with pytest.raises(FitgapError, match="too small for 5 folds"):
        design_for(groups % 2, groups, np.arange(60))


@pytest.mark.parametrize(("own", "advised"), [("", ""), ("--epochs 100", " --epochs 100")])
def test_the_advised_command_keeps_only_epochs_that_the_user_chose(own, advised):
    settings = CompareSettings(arm=(f"mine: --early-stop {own}",), dev_fraction=0.1)
    ran = replace(plan_arms(settings)[1].recipe, epochs=100)
    study = SimpleNamespace(best="mine", best_arm=SimpleNamespace(recipe=ran))
    assert train_command(study, settings) == f"fitgap train --reg none --augment none{advised}"
