"""The statistics on real trainings, of a small network."""

from dataclasses import replace

import numpy as np
import pytest

from fitgap.data.splits import make_splits
from fitgap.jobs.networks import prepare_workload
from fitgap.report.advice import advice, headline
from fitgap.settings import CompareSettings
from fitgap.study.analysis import analyse
from fitgap.study.arms import plan_arms
from fitgap.study.design import plan_study
from fitgap.study.workers import make_runner
from fitgap.training.result import Machine
from support import load, tinted

SMALL = {"model": "mlp", "widths": (32,), "learning_rate": 0.01, "epochs": 6, "batch_size": 16}
NO_EFFECT = ("unclear", "negligible")


def study_of(tmp_path, images, labels, **options):
    np.savez(tmp_path / "set.npz", x=images, y=labels)
    collection, settings = load(tmp_path / "set.npz"), CompareSettings(**SMALL | options)
    pool = make_splits(collection, settings).unsealed
    design = plan_study(settings, plan_arms(settings), collection, pool)
    runner = make_runner(prepare_workload(collection, design.recipes, pool, design.train_count))

    def findings(reseed=lambda task: task.fold.seed):
        outcomes = {
            (arm.name, task.fold.name, task.fraction): outcome
            for task in design.tasks()
            for reseeded in [replace(task, fold=replace(task.fold, seed=reseed(task)))]
            for arm, outcome in zip(task.arms, runner(reseeded), strict=True)
        }

        def saved(arm, fold, fraction):
            return outcomes[arm.name, fold.name, fraction]

        return analyse(design, collection, saved, Machine("", "", ""))

    return findings


def test_arms_that_differ_only_in_their_seed_neither_help_nor_hurt(tmp_path):
    # --patience does nothing without early stopping, and only keeps the arms from being merged.
    twins = tuple(f"twin {number}: --patience {number}" for number in (1, 2))
    findings = study_of(tmp_path, *tinted(150, tint=12), arm=twins, folds=3, epochs=3)
    seeds = iter(range(1000))
    for _ in range(4):
        _, *others = findings(reseed=lambda task: next(seeds)).arms
        assert all(arm.verdict in NO_EFFECT and arm.change.brier.value != 0 for arm in others)


def test_planted_effects_are_found_and_named(tmp_path):
    # Lit on the left or on the right: flips destroy the label. Three labels are plainly wrong.
    images, labels = tinted(200, tint=0)
    images //= 2
    images[labels == 0, :, :4] += 30
    images[labels == 1, :, 4:] += 30
    labels[:3] = 1 - labels[:3]
    arms = ("flip: --augment flip", "crushed: --reg l1 --l1 1")
    study = study_of(tmp_path, images, labels, arm=arms)()
    _, flip, crushed = study.arms
    assert (flip.verdict, crushed.verdict, study.best) == ("hurts", "hurts", "baseline")
    suspects = {image.path for image in study.review.mistakes[:3]}
    assert suspects == {f"set.npz:x[{row}]" for row in range(3)} and study.can_doubt_labels
    assert headline(study).startswith('Keep "baseline"')


def test_a_regulariser_that_truly_helps_is_found(tmp_path):
    images, labels = tinted(200, tint=0)
    images[:, 0, 0] = 100 + 100 * labels[:, None]  # one pixel tells, among 63 of noise
    options = {"arms": ("l1",), "l1": (0.005,), "epochs": 12, "learning_curve": (0.1,)}
    study = study_of(tmp_path, images, labels, **options)()
    *_, few, full = study.learning_curve
    assert few.gain.low > 0 and full.accuracy.value == pytest.approx(study.arms[1].accuracy)
    assert study.arms[1].verdict == "helps" and study.best == "l1"
    assert not study.arms[1].gap_closed_by_fitting_less
    assert headline(study).startswith('Train "l1"')


def test_a_strength_that_did_not_act_is_called_too_weak_and_not_negligible(tmp_path):
    arms = ("faint: --reg l2 --l2 1e-9", "firm: --reg dropout --dropout 0.8")
    study = study_of(tmp_path, *tinted(100, tint=6), arm=arms, folds=3, repeats=1)()
    _, faint, firm = study.arms
    assert (faint.acted, faint.verdict, firm.acted) == (False, "unclear", True)
    paragraphs = dict(advice(study))
    assert '"faint"' in paragraphs["Too weak"] and not study.can_doubt_labels
    assert "a verdict takes" in paragraphs["Unclear"] and '"faint"' not in paragraphs["Unclear"]


def test_with_shuffled_labels_every_arm_scores_at_chance(tmp_path):
    images, labels = tinted(300)
    shuffled = np.random.default_rng(0).permutation(labels)
    study = study_of(tmp_path, images, shuffled, folds=3, l1=(0.03,))()
    assert len(study.arms) == 7 and study.arms[0].train_accuracy > 0.9
    for arm in study.arms:
        assert arm.accuracy_interval[0] < 0.5 < arm.accuracy_interval[1]
        assert abs(arm.accuracy - 0.5) < 0.07 and arm.verdict in ("baseline", *NO_EFFECT)
    assert next(arm for arm in study.arms if arm.name == "l1").gap_closed_by_fitting_less
