"""`tune` and `review` on a tiny frozen backbone, and the way from one to the other."""

import csv
import json
import shutil

import numpy as np
import pytest
from browser import needs_browser, open_page
from PIL import Image
from sklearn.linear_model import Ridge

import fitgap
from fitgap.jobs import run_outputs
from fitgap.jobs.networks import plain_features
from fitgap.models import hub
from fitgap.scripts import review, tune
from support import load, tinted, tiny_backbone

CLASSES = ["=cat", '<b>dog "x", y', "été"]
IMAGES, TRUTH = tinted(120, classes=3, side=16, tint=60)
WRONG = [0, 7, 20, 100]  # the last is a test image
LABELS = np.where(np.isin(np.arange(120), WRONG), (TRUTH + 1) % 3, TRUTH)
PATHS = [f"{'train' if n < 90 else 'test'}/{CLASSES[c]}/{n:03}.png" for n, c in enumerate(LABELS)]
STRAY = f"train/{CLASSES[0]}/stripes.png"


def rows(file):
    with file.open(encoding="utf-8", newline="") as opened:
        return list(csv.DictReader(opened))


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    stripes = np.zeros((16, 16, 3), np.uint8)
    stripes[::2] = 255
    for path, pixels in zip([*PATHS, STRAY], [*IMAGES, stripes], strict=True):
        (home / "photos" / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(home / "photos" / path)
    backbone = tiny_backbone(home / "backbone")
    return {"data": home / "photos", "backbone": backbone, "groups": "none"}


@pytest.fixture(scope="module")
def run(given):
    return fitgap.tune(**given, out=given["data"].parent / "run")


@pytest.fixture(scope="module")
def reviewed(given):
    out = given["data"].parent / "review"
    review.main([f"--{name}={value}" for name, value in {**given, "out": out}.items()])
    return out


def test_the_model_is_ridge_on_every_training_image_and_scores_as_reported(given, run):
    data, result = load(given["data"]), run.result
    trained = np.flatnonzero(np.array(data.given_splits) == "train")
    features = plain_features(data, str(given["backbone"]), np.arange(121))
    strength = json.loads((run.folder / "solution.json").read_text())["strength"]
    ridge = Ridge(strength).fit(features[trained], np.eye(3)[data.labels[trained]])
    answers = fitgap.predict(run, given["data"])
    order = [answers.paths.index(str(given["data"] / path)) for path in data.paths]
    ours, theirs = (
        np.log(answers.probabilities[order]),
        ridge.predict(features) / result.temperature,
    )
    np.testing.assert_allclose(np.diff(ours), np.diff(theirs), atol=0.02)
    assert (result.train.count, result.dev.count, result.test.count) == (91, 91, 30)
    assert answers.scores["test"].loss == pytest.approx(result.test.loss, abs=1e-4)
    assert {row["split"] for row in rows(run.folder / "splits.csv")} == {"train", "test"}


def test_dev_is_out_of_fold_and_is_marked_as_such(given, run, capsys):
    result, answers = run.result, rows(run.folder / "out_of_fold.csv")
    assert np.mean([r["label"] == r["predicted"] for r in answers]) == result.dev.accuracy > 0.9
    low, high = result.out_of_fold.accuracy_interval
    page = (run.folder / "report.html").read_text()
    assert f"cross-validated ({low:.1%} to {high:.1%})" in page and "Effective parameters" in page
    assert fitgap.tune(**given, out=run.folder).result == result
    shown = capsys.readouterr().out
    assert "finished already" in shown and "out of fold" in shown


def test_explain_counts_the_same_effective_parameters_as_the_path(run):
    solution = json.loads((run.folder / "solution.json").read_text())
    (chosen,) = (point for point in solution["path"] if point["strength"] == solution["strength"])
    found = fitgap.explain(run).curvature.effective_parameters
    assert found == pytest.approx(chosen["effective_parameters"], rel=0.1)


def test_with_minutes_it_keeps_what_gains_and_carries_on_if_interrupted(
    given, monkeypatch, tmp_path
):
    import keras_hub

    blind = shutil.copytree(given["backbone"], tmp_path / "blind")
    keras_hub.layers.ResNetImageConverter(image_size=(16, 16), scale=1e-30).save_to_preset(blind)
    names = {"blind": blind, "lost": tmp_path, "good": given["backbone"]}
    monkeypatch.setattr(hub, "BACKBONES", {name: str(path) for name, path in names.items()})
    options = f"--positive été --groups none --minutes 5 --trials 3 --out {tmp_path / 'run'}"
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(run_outputs, "write_run_page", lambda _: open(tmp_path))  # noqa: PTH123, SIM115
        tune.main(["--data", str(given["data"]), *options.split()])
    tune.main(["--data", str(given["data"]), *options.split()])
    attempts = json.loads((tmp_path / "run/solution.json").read_text())["attempts"]
    assert [each["state"] for each in attempts] == ["not chosen", "unavailable", "chosen"]
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert result["dev"]["accuracy"] > 0.9 and [*result["backbones"]] == [str(given["backbone"])]
    assert (tmp_path / "run/saved_model").exists()


def test_review_ranks_every_image_and_lists_strays_apart(reviewed):
    ranked = rows(reviewed / "suspects.csv")
    first = [row for row in ranked if row["path"] != STRAY][: len(WRONG)]
    assert len(ranked) == 121 and {row["path"] for row in first} == {PATHS[at] for at in WRONG}
    for row in first:
        assert row["suggested"].lstrip("'") == CLASSES[TRUTH[PATHS.index(row["path"])]]
    assert rows(reviewed / "strays.csv")[0]["path"] == STRAY


@needs_browser
def test_choices_in_a_browser_survive_a_reload_and_correct_every_command(given, reviewed, tmp_path):
    file, errors = tmp_path / "corrections.csv", []

    def save(page):
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(file)

    with open_page() as page:
        page.on("pageerror", errors.append)
        page.goto((reviewed / "report.html").as_uri())
        cards = page.locator(".card")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert cards.first.locator(".neighbours img").count() == 4
        assert CLASSES[1] in page.inner_text("main")
        for key in "rduR":  # the drop is undone
            page.keyboard.press(key)
        page.reload()
        page.keyboard.press("r")  # it carries on from the first that is undecided
        for at in WRONG:
            if (card := cards.filter(has_text=f"{at:03}.png")).get_attribute(
                "data-decision"
            ) is None:
                card.get_by_role("button", name="Relabel").click()
        cards.last.locator("p").click()
        page.keyboard.press("k")
        cards.filter(has_text="stripes").get_by_role("button", name="Drop").click()
        assert page.inner_text("#tally") == "1 kept, 4 relabelled, 1 dropped."
        save(page)

        again = fitgap.review(**given, corrections=file, out=tmp_path / "again")
        assert again.count == 120 and not again.suspects
        page.goto((tmp_path / "again" / "report.html").as_uri())
        cards.first.locator("select").focus()
        cards.first.locator("select").select_option(
            label=cards.first.locator("b").first.inner_text()
        )
        save(page)
    assert not errors and len(rows(file)) == 7  # the earlier choices are saved with the new one

    options = {"corrections": file, "groups": "none"}
    run = fitgap.tune(**given | options, out=tmp_path / "run")
    result, original = run.result, run.result.uncorrected
    assert (result.dev.count, result.dev.accuracy, result.test.accuracy) == (90, 1, 1)
    assert original["dev"].count == 91 and 87 / 91 <= original["dev"].accuracy <= 88 / 91
    assert original["test"].accuracy == 29 / 30
    assert "test, original" in (run.folder / "report.html").read_text()

    answers = fitgap.predict(run, given["data"], corrections=file)
    assert (answers.scores["test"].accuracy, answers.uncorrected["test"].accuracy) == (1, 29 / 30)
    assert fitgap.audit(given["data"], **options, out=tmp_path / "audit").count == 120
    quick = {"model": "logistic", "learning_rate": 0.01, "augment": "none", "epochs": 20}
    trained = fitgap.train(given["data"], **options, **quick, out=tmp_path / "train")
    assert (trained.result.test.accuracy, trained.result.uncorrected["test"].accuracy) == (
        1,
        29 / 30,
    )
    once = {"arms": "l2", "folds": 2, "repeats": 1, "workers": 1, "out": tmp_path / "study"}
    baseline = fitgap.compare(given["data"], **options, **quick, **once).arms[0]
    assert (baseline.accuracy, baseline.uncorrected_accuracy) == pytest.approx((1, 87 / 91))
    file.unlink()
    assert len(trained.load_data()[1].unsealed) == 90  # the run has its own copy


def test_a_class_of_one_image_is_not_accused_and_can_be_merged_away(given, tmp_path, capsys):
    options = {"data": (IMAGES[:31], [*TRUTH[:30], 3]), "backbone": given["backbone"]}
    found = fitgap.review(**options, groups="none", out=tmp_path / "review")
    assert found.unjudged == ["3"] and not found.suspects
    lone = rows(tmp_path / "review/suspects.csv")[-1]
    (file := tmp_path / "merge.csv").write_text(f"path,label\n{lone['path']},0")
    run = fitgap.tune(**options, groups="none", corrections=file, l2_lambda=9, out=tmp_path / "run")
    assert (run.result.dev.accuracy, run.result.uncorrected["dev"].accuracy) == (1, 30 / 31)
    assert "You chose lambda 9" in capsys.readouterr().out
