"""Folders that earlier releases wrote. They are never made again: add one for each new release.

`format-1` is from 0.1.0. To keep them small they lack figures, logs and most SavedModels.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fitgap
from fitgap.jobs import preparation
from fitgap.jobs.dispatch import run_job
from fitgap.jobs.earlier import with_earlier_fastnet
from fitgap.jobs.saved_settings import load_settings
from fitgap.scripts import compare, train, tune
from fitgap.settings import CompareSettings, TrainSettings
from fitgap.training.device.hardware import detect_hardware

OLDEST, RELEASE_0_2 = "format-1", "release-0.2.0"
COMMANDS = {"train": train, "compare": compare, "tune": tune}


@pytest.fixture
def enter(tmp_path, monkeypatch):
    # They trained in float32, and a run that carried on in bfloat16 would end a little otherwise.
    without_bfloat16 = replace(detect_hardware(), has_bfloat16=False)
    monkeypatch.setattr("fitgap.training.device.policy.detect_hardware", lambda: without_bfloat16)
    return lambda name: monkeypatch.chdir(
        shutil.copytree(Path(__file__).parent / name, tmp_path / name)
    )


def read(file):
    return json.loads(Path(file).read_text())


def contents(folder):
    return {f: f.read_bytes() for f in Path(folder).rglob("[!.]*") if f.is_file()}


def again(job, *more):
    name = "tune" if Path(job, "search.json").exists() else read(f"{job}/settings.json")["job"]
    workers = [] if name == "train" else ["--workers", "1"]
    COMMANDS[name].main(["--config", job, "--out", job, *workers, *more])


@pytest.mark.parametrize("run", ["pretrained", "own-network", "search"])
def test_a_run_of_each_kind_predicts_and_is_explained_as_it_was(enter, run):
    if run == "pretrained":
        pytest.importorskip("keras_hub")
    enter(RELEASE_0_2)
    stored = read(f"{run}/result.json")["test"]["loss"]
    assert fitgap.predict(run, "set.npz").scores["test"].loss == pytest.approx(stored, abs=1e-5)
    assert fitgap.explain(run).curvature.effective_parameters > 0


def test_the_oldest_run_predicts_is_explained_and_serves_as_it_did(enter):
    enter(OLDEST)
    stored, images = read("run/result.json")["test"], np.load("set.npz")["x_test"]
    answers = fitgap.predict("run", "set.npz")
    assert answers.scores["test"].loss == pytest.approx(stored["loss"], abs=1e-5)
    assert fitgap.explain("run").curvature.effective_parameters > 0
    serve = pytest.importorskip("tensorflow").saved_model.load("run/saved_model").signatures
    served = serve["serving_default"](images=images)["probabilities"]
    np.testing.assert_allclose(served, fitgap.predict("run", images).probabilities, atol=1e-5)


def test_a_run_on_wide_photos_frames_them_as_it_did(enter):
    enter(RELEASE_0_2)
    result, scores = read("run/result.json"), fitgap.predict("run", "photos.zip").scores
    for row, split in (("all", "test"), ("seen in train", "train"), ("seen in dev", "dev")):
        assert scores[row].loss == pytest.approx(result[split]["loss"], abs=1e-5)


@pytest.mark.parametrize(
    ("release", "job"),
    [
        *((OLDEST, job) for job in ("run", "study", "study-with-dev", "search")),
        *((RELEASE_0_2, job) for job in ("run", "pretrained", "own-network", "study", "search")),
    ],
)
def test_a_finished_job_shows_what_it_saved_even_without_its_data(enter, capsys, release, job):
    enter(release)
    before, is_study = contents(job), job.startswith("study")
    saved = read(f"{job}/study.json")["arms"][1] if is_study else read(f"{job}/result.json")["dev"]
    for data_is_gone in (False, True):
        if data_is_gone:
            for file in (*Path().glob("*.npz"), *Path().glob("*.zip")):
                file.unlink()
        again(job)
        shown = capsys.readouterr().out
        assert (f"{saved['brier']:.4f}" if is_study else f"{saved['loss']:.3f}") in shown
        assert contents(job) == before


def test_an_interrupted_run_ends_as_the_whole_one(enter):
    enter(OLDEST)
    again("interrupted")
    ours, whole = read("interrupted/result.json"), read("run/result.json")
    assert ours["history"][:2] == whole["history"][:2]
    assert ours["test"]["loss"] == pytest.approx(whole["test"]["loss"], abs=1e-3)


def test_an_interrupted_fastnet_run_keeps_the_defaults_that_it_began_with(enter):
    enter(RELEASE_0_2)
    kept = with_earlier_fastnet(Path("interrupted"), TrainSettings(model="fastnet"), (32, 32), 320)
    assert (kept.widths, kept.epochs, kept.learning_rate) == ((64, 128, 256), 60, 0.1)


def test_the_command_that_began_a_job_still_finds_it_though_the_defaults_have_changed(enter):
    enter(RELEASE_0_2)
    options = "--data photos.zip --size 8 --test-fraction 0.2 --widths 2,16 --epochs 4"
    for job in ("run", "interrupted"):
        train.main([*options.split(), "--learning-rate", "0.01", "--out", job])
    ours, whole = read("interrupted/result.json"), read("run/result.json")
    assert ours["test"]["loss"] == pytest.approx(whole["test"]["loss"], abs=1e-3)
    assert fitgap.predict("interrupted", "photos.zip").scores["all"].loss == pytest.approx(
        ours["test"]["loss"], abs=1e-5
    )


def test_an_interrupted_run_keeps_its_splits_if_this_release_would_carve_others(enter, monkeypatch):
    enter(RELEASE_0_2)
    make = preparation.make_splits
    monkeypatch.setattr(
        preparation, "make_splits", lambda c, s, *a: make(c, replace(s, seed=1), *a)
    )
    again("interrupted")
    ours, whole = read("interrupted/result.json"), read("run/result.json")
    assert ours["test"]["loss"] == pytest.approx(whole["test"]["loss"], abs=1e-3)


def test_the_command_that_began_a_study_still_finds_it_though_its_repeats_were_a_default(enter):
    enter(RELEASE_0_2)
    saved = read("study/settings.json") | {"folds": 5, "repeats": 2}
    Path("study/settings.json").write_text(json.dumps(saved))
    study = fitgap.compare(config="study", out="study")
    given = replace(load_settings(Path("study"), CompareSettings), folds=None, repeats=None)
    assert run_job(replace(given, out=Path("study"))) == study


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ("interrupted-study", "a study's arms"),
        ("interrupted-float16-study", "a study's arms"),
        ("interrupted-search", "scored candidates"),
    ],
)
def test_a_job_that_would_mix_two_methods_is_refused_and_left_whole(enter, capsys, job, cause):
    enter(RELEASE_0_2)
    before = contents(job)
    with pytest.raises(SystemExit):
        again(job)
    assert cause in capsys.readouterr().err and contents(job) == before


def test_an_earlier_search_can_still_choose_among_what_it_has(enter):
    enter(RELEASE_0_2)
    again("interrupted-search", "--trials", "1")
    assert (
        read("interrupted-search/tune.json")["chosen"] == read("search/tune.json")["candidates"][0]
    )


def test_the_oldest_journal_gives_the_same_choice(enter):
    enter(OLDEST)
    stored = read("search/tune.json")
    Path("search/tune.json").unlink()
    again("search")
    assert read("search/tune.json")["chosen"] == stored["chosen"]
