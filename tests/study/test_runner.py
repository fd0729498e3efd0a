import gc
from dataclasses import replace

import numpy as np
import psutil
import pytest

from fitgap.models.architecture import Problem
from fitgap.models.fastnet import Fastnet
from fitgap.settings import Recipe
from fitgap.study.folds import Fold
from fitgap.study.training import Training
from fitgap.training.plan import Schedule, compilation_key
from support import PLAIN, tinted, trainer_for

pytestmark = pytest.mark.both_backends

IMAGES, LABELS = tinted(30, side=16)
FOLD = Fold(0, 0, {1: np.arange(20)}, np.arange(0), np.arange(20, 30), seed=0)
SMALL = replace(PLAIN, epochs=1)
WIDE = replace(SMALL, model="mlp", widths=(512,), initializer=None, optimizer="adam")


def run(trainer, recipe):
    return Training(("arm",), recipe, FOLD, 1, Schedule(1, 1, 1)).run(trainer, LABELS).logits


def test_networks_share_one_copy_of_the_images_and_do_not_disturb_each_other():
    trainer = trainer_for(IMAGES, LABELS, [SMALL, WIDE], 20)
    first, _, again = (run(trainer, recipe) for recipe in (SMALL, WIDE, SMALL))
    assert np.array_equal(first, again)
    assert trainer.learner_for(SMALL).images is trainer.learner_for(WIDE).images


def test_memory_stays_flat_over_100_runs():
    trainer = trainer_for(IMAGES, LABELS, [WIDE], 20)

    def held_after(runs):
        for _ in range(runs):
            run(trainer, WIDE)
        gc.collect()
        return psutil.Process().memory_info().rss

    warm = held_after(10)
    assert held_after(90) - warm < 50e6  # a copy of the weights from each run would be 142 MB


def test_arms_share_a_compiled_step_only_if_their_networks_are_equal():
    usual = Recipe(model="fastnet", reg=(), augment=(), epochs=1)
    written_out = replace(
        usual, widths=Fastnet.defaults.widths
    )  # five blocks, where usual has four
    keys = [compilation_key(recipe, Problem((64, 64), 2)) for recipe in (usual, written_out)]
    assert keys[0] != keys[1]
    assert keys[0] == compilation_key(replace(usual, reg=("l2",)), Problem((64, 64), 2))
