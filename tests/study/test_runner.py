import gc
from dataclasses import replace

import numpy as np
import psutil
import pytest

from fitgap.settings import Recipe
from fitgap.study.arms import Arm
from fitgap.study.design import Fold, Task
from fitgap.study.runner import Runner
from fitgap.study.workload import Workload
from fitgap.training.plan import compilation_key
from support import PLAIN, tinted

pytestmark = pytest.mark.both_backends

IMAGES, LABELS = tinted(30, side=16)
FOLD = Fold(0, 0, {1: np.arange(20)}, np.arange(20, 25), np.arange(25, 30), seed=0)
SMALL = replace(PLAIN, epochs=1)
WIDE = replace(SMALL, model="mlp", widths=(512,), initializer=None, optimizer="adam")


def run(runner, recipe):
    return runner.run(Task((Arm("arm", recipe),), FOLD, 1))[0].scored_logits


def test_networks_share_one_copy_of_the_images_and_do_not_disturb_each_other():
    runner = Runner(Workload(IMAGES, LABELS, 2, [SMALL, WIDE], 20))
    first, _, again = (run(runner, recipe) for recipe in (SMALL, WIDE, SMALL))
    assert np.array_equal(first, again)
    assert len({id(trainer.table) for trainer in runner._trainers.values()}) == 1


def test_memory_stays_flat_over_200_runs():
    runner = Runner(Workload(IMAGES, LABELS, 2, [WIDE], 20))

    def held_after(runs):
        for _ in range(runs):
            run(runner, WIDE)
        gc.collect()
        return psutil.Process().memory_info().rss

    warm = held_after(20)
    assert held_after(180) - warm < 100e6  # a copy of the weights from each run would be 283 MB


def test_arms_share_a_compiled_step_only_if_their_networks_are_equal():
    usual = Recipe(model="fastnet", reg=(), augment=(), epochs=1)
    written_out = replace(usual, widths=usual.chosen("widths"))  # five blocks, where usual has four
    keys = [compilation_key(recipe, (30, 64, 64, 3), 2) for recipe in (usual, written_out)]
    assert keys[0] != keys[1]
    assert keys[0] == compilation_key(replace(usual, reg=("l2",)), (30, 64, 64, 3), 2)
