"""The statistics on real trainings, of a small network."""

import shlex
from dataclasses import replace

import numpy as np
import pytest

from fitgap.jobs.networks import prepare_workload, problem_of
from fitgap.report.advice import advice, headline, train_command
from fitgap.settings import CompareSettings, TrainSettings
from fitgap.settings.options import parse_options
from fitgap.study.arms import plan_arms
from fitgap.study.design import plan_study
from fitgap.study.outcomes import OutcomeStore
from fitgap.study.rounds import carry_out, conduct
from fitgap.study.workers import local_pool
from fitgap.training.result import Machine
from support import load, tinted

SMALL = {"model": "mlp", "widths": (32,), "learning_rate": 0.01, "epochs": 6, "batch_size": 16}
NO_EFFECT = ("unclear", "negligible")


def study_of(tmp_path, images, labels, **options):
    """Return a function that conducts the study, with each training changed by `alter`."""
    np.savez(tmp_path / "set.npz", x=images, y=labels)
    settings = CompareSettings(**SMALL | {"repeats": 2} | options)
    collection, pool = load(tmp_path / "set.npz"), np.arange(len(labels))
    design = plan_study(settings, plan_arms(settings), collection, pool, problem_of(collection))
    workload = prepare_workload(collection, design.recipes, pool, design.train_count)
    with local_pool(workload, 1) as workers:

        def findings(alter=lambda training: training):
            def train(trainings):
                carry_out([*map(alter, trainings)], "baseline", workers, findings.store)

            return conduct(design, collection, train, findings.store.load, Machine("", "", ""))

    findings.store, findings.design, findings.labels = (
        OutcomeStore(tmp_path),
        design,
        workload.labels,
    )
    return findings


def one_telling_pixel():
    images, labels = tinted(200, tint=0)
    images[:, 0, 0] = 100 + 100 * labels[:, None]
    return images, labels


def test_arms_that_differ_only_in_their_seed_neither_help_nor_hurt(tmp_path):
    # --patience does nothing without early stopping, and only keeps the arms from being merged.
    twins = tuple(f"twin {number}: --patience {number}" for number in (1, 2))
    findings = study_of(tmp_path, *tinted(150, tint=12), arm=twins, folds=3, epochs=3)
    seeds = iter(range(1000))
    studies = [
        findings(lambda t: replace(t, fold=replace(t.fold, seed=next(seeds)))).arms[1:]
        for _ in range(5)
    ]
    assert all(arm.change.brier.value != 0 for arms in studies for arm in arms)
    # Up to one study in twenty may have a false verdict.
    assert sum(any(arm.verdict not in NO_EFFECT for arm in arms) for arms in studies) <= 1


def test_a_strength_is_found_that_acts_and_the_advised_command_has_it(tmp_path):
    options = {"arms": ("l1",), "epochs": None, "repeats": 1, "min_steps": 60, "patience": 30}
    study = study_of(tmp_path, *one_telling_pixel(), **options)()
    baseline, l1 = study.arms
    assert (l1.verdict, l1.acted, baseline.cut_short) == ("helps", True, False)
    assert baseline.train_loss <= 0.02 and baseline.kept_epoch < 20
    _, _, *words = shlex.split(train_command(study, CompareSettings()))
    advised = parse_options(TrainSettings, words)
    assert advised.l1_lambda[0] in l1.strengths["l1_lambda"] and advised.epochs == l1.kept_epoch


def test_the_labels_of_a_folds_scored_images_change_nothing_that_is_trained_for_it(tmp_path):
    options = {"arms": ("l2", "all"), "epochs": None, "min_steps": 30, "patience": 15}
    findings = study_of(tmp_path, *tinted(60, tint=15), folds=2, repeats=1, **options)
    fold, outcomes = findings.design.folds[0], []
    for _ in range(2):
        findings()
        outcomes.append([findings.store.load(arm, fold, 1) for arm in options["arms"]])
        findings.labels[fold.scored] ^= 1
    for before, after in zip(*outcomes, strict=True):
        assert (before.strengths, before.snapshots) == (after.strengths, after.snapshots)
        assert np.array_equal(before.logits, after.logits) and before.history != after.history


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
    images, labels = one_telling_pixel()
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
    assert '"faint"' in paragraphs["Weak"] and not study.can_doubt_labels
    assert '"faint"' not in paragraphs.get("Unclear", "")


def test_with_shuffled_labels_every_arm_scores_at_chance(tmp_path):
    images, labels = tinted(300)
    shuffled = np.random.default_rng(0).permutation(labels)
    study = study_of(tmp_path, images, shuffled, folds=3, l1=(0.03,))()
    assert len(study.arms) == 7 and study.arms[0].train_accuracy > 0.9
    for arm in study.arms:
        assert arm.accuracy_interval[0] < 0.5 < arm.accuracy_interval[1]
        assert abs(arm.accuracy - 0.5) < 0.07 and arm.verdict in ("baseline", *NO_EFFECT)
    assert next(arm for arm in study.arms if arm.name == "l1").gap_closed_by_fitting_less


def test_where_the_baseline_barely_learns_a_strength_can_still_act(tmp_path):
    arms = ("faint: --reg l2 --l2 1e-9", "firm: --reg l1 --l1 1")
    slow = {"model": "logistic", "widths": None, "learning_rate": 3e-4, "folds": 3, "repeats": 1}
    baseline, faint, firm = study_of(tmp_path, *tinted(100), arm=arms, **slow)().arms
    assert abs(firm.train_loss - baseline.train_loss) < 0.05
    assert (faint.acted, firm.acted) == (False, True)
