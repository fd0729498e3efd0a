"""Whole studies of made-up trainings, whose true effects are known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fitgap.models.architecture import Problem
from fitgap.report.advice import advice, headline
from fitgap.settings import CompareSettings
from fitgap.study.arms import plan_arms
from fitgap.study.design import plan_study
from fitgap.study.held_out import Stopping, score_folds
from fitgap.study.outcomes import Outcome, Snapshot
from fitgap.study.rounds import conduct
from fitgap.training.plan import Schedule
from fitgap.training.result import Epoch, Machine

COUNT = 200
LABELS, NAMES = np.arange(COUNT) % 2, [str(number) for number in range(COUNT)]
DATA = SimpleNamespace(
    labels=LABELS,
    relatives=[],
    corrected=None,
    is_kept=np.ones(COUNT, bool),
    original_labels=LABELS,
    groups=np.arange(COUNT),
    digests=NAMES,
    paths=NAMES,
    classes=("a", "b"),
)


def outcome_of(margins, positions, epochs=(10,), train_loss=0.0):
    """`margins` is `[snapshots, images]`: how far each is on the side of its label."""
    logits = np.atleast_2d(margins)[..., None] * np.eye(2)[LABELS[positions]]
    history = [Epoch(1, 1.0, train_loss, 0.5, 0.5, 0.0)]
    return Outcome([Snapshot(n, 1.0, train_loss) for n in epochs], logits, history, {}, 500, False)


def design_of(names, **options):
    arms = tuple(
        f"{name}: --weight-decay {n}" for n, name in enumerate(names, 1) if name != "baseline"
    )
    settings = CompareSettings(model="logistic", arm=arms, **options)
    return plan_study(settings, plan_arms(settings), DATA, np.arange(COUNT), Problem((8, 8), 2))


def study_of(arms, **options):
    """`arms` gives each its gain in margin, and the noise of its predictions."""
    random, saved, worlds = np.random.default_rng(0), {}, {"baseline": (0, 0.02), **arms}
    ease = random.normal(0.5, 1, COUNT)

    def train(trainings):
        for each in trainings:
            (name,), at = each.names, each.fold.scored
            margins = ease[at] + random.normal(*worlds[name], len(at))
            assert (name, each.fold.name, each.fraction) not in saved
            saved[name, each.fold.name, each.fraction] = outcome_of(
                margins, at, train_loss=float(name != "baseline")
            )

    def load(name, fold, fraction):
        return saved[name, fold.name, fraction]

    return conduct(design_of(arms, **options), DATA, train, load, Machine("", "", ""))


ARMS = {"better": (2, 0.1), "worse": (-0.4, 0.1), "same": (0, 0.02), "noisy": (0.15, 0.6)}


def test_decided_arms_stop_and_the_others_go_on():
    study = study_of(ARMS)
    assert [arm.verdict for arm in study.arms[:4]] == ["baseline", "helps", "hurts", "negligible"]
    baseline, better, _, same, noisy = (arm.repeats for arm in study.arms)
    assert better == 1 and same <= 2 and baseline == noisy == study.repeats == 5


def test_the_budget_ends_a_study_and_the_advice_says_what_would_decide():
    whole = study_of(ARMS)
    study = study_of(ARMS, budget=0.7 * whole.work)
    assert 1 < study.repeats < 5 and study.work <= 0.7 * whole.work
    assert 'for "noisy"' in dict(advice(study))["Unclear"]


def test_given_repeats_a_study_is_exactly_that():
    assert {arm.repeats for arm in study_of(ARMS, repeats=3, budget=1e-6).arms} == {3}


@pytest.mark.parametrize(("patience", "epoch"), [(99, 8), (1, 2)])
def test_a_folds_epoch_is_the_one_that_suits_the_other_folds(patience, epoch):
    folds = design_of(["arm"], repeats=1).folds
    margins = [[5, 0, 0, 0, 0]] + [[0.1, 1, 0.5, 2, 0.5]] * 4  # the first fold's own best is first
    outcomes = [
        outcome_of(np.outer(own, np.ones(len(fold.scored))), fold.scored, (1, 2, 4, 8, 16))
        for own, fold in zip(margins, folds, strict=True)
    ]
    assert (
        score_folds(folds, outcomes, LABELS, Stopping(Schedule(16, 0, patience)))[0].snapshot.epoch
        == epoch
    )
    assert score_folds(folds, outcomes, LABELS, None)[0].snapshot.epoch == 16


@pytest.mark.parametrize(("calibrates", "epoch"), [(False, 1), (True, 2)])
def test_a_tuned_arm_is_not_stopped_for_being_overconfident(calibrates, epoch):
    folds, outcomes = design_of(["arm"], repeats=1).folds, []
    for fold in folds:
        places = np.arange(len(fold.scored))
        margins = [np.where(places % 4, 1, -1), np.where(places % 10, 30, -30)]
        outcomes.append(outcome_of(margins, fold.scored, (1, 2)))
    scored = score_folds(folds, outcomes, LABELS, Stopping(Schedule(2, 0, 9), calibrates))
    assert {each.snapshot.epoch for each in scored} == {epoch}


def test_the_headline_does_not_deny_a_proof_when_an_unproven_arm_scores_best():
    study = study_of(ARMS, repeats=2)
    text = headline(replace(study, best="noisy"))
    assert text.startswith('Train "noisy"') and text.endswith('only for "better".')


def test_an_arm_that_stopped_sooner_shows_scores_that_agree_with_its_change():
    baseline, *others = study_of(ARMS).arms
    assert others[1].repeats < baseline.repeats
    for arm in others[1:]:
        assert arm.accuracy - baseline.accuracy == pytest.approx(arm.change.accuracy.value)
        assert arm.brier - baseline.brier == pytest.approx(arm.change.brier.value)


def test_a_study_whose_baseline_makes_no_mistake_ends_at_once_and_asks_for_nothing():
    study = study_of({"baseline": (9, 0.1), "other": (9, 1)})
    assert (study.repeats, study.best) == (1, "baseline") and "Unclear" not in dict(advice(study))
    assert "nothing to improve" in headline(study)


def test_the_headline_of_a_study_that_learnt_nothing_says_so():
    assert "commonest class" in headline(study_of({"baseline": (-0.5, 1), "other": (-0.5, 1)}))


def test_the_advice_on_more_data_comes_from_the_better_arm():
    study = study_of({"worse": (-1, 0.1)}, learning_curve=(0.5,), repeats=1)
    assert '"baseline"' in dict(advice(study))["More data"]
