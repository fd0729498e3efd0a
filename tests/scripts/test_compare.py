"""Studies, explanations and their pages, on data whose names look like markup and formulas."""

import csv
import json
import shlex
import subprocess
import sys
import time

import pytest
from browser import needs_browser, open_page
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import fitgap
from fitgap.scripts import compare, explain, train
from support import ROOT, script, tinted

CLASSES = ("<img src=x onerror=alert(1)>", "=1+$\\frac{$")
STUDY = (
    "--model mlp --widths 32 --epochs 8 --folds 3 --arms augment,early-stop "
    "--sweep l2=0.01,1 --learning-curve 0.5"
)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    lines = ["path,label"]
    for number, (image, label) in enumerate(zip(*tinted(90, tint=15), strict=True)):
        Image.fromarray(image).save(home / f"@<b>{number}.png")
        lines.append(f"@<b>{number}.png,{CLASSES[label]}")
    (home / "my set.csv").write_text("\n".join(lines))
    return home


def options(home, *more):
    return ["--data", str(home / "my set.csv"), *map(str, more)]


@pytest.fixture(scope="module")
def resumed(home):
    """A study on two workers that was killed part way, then started again by the same command."""
    arguments = options(home, *STUDY.split(), "--workers", 2)
    command = [sys.executable, ROOT / "scripts" / "compare.py", *arguments]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.DEVNULL) as first:
        while first.poll() is None and len(list(home.glob("runs/*/outcomes/*/repeat*"))) < 4:
            time.sleep(0.02)
        first.kill()
    done = script("compare", *arguments, cwd=home)
    assert (done.returncode, done.stderr) == (0, "")
    (folder,) = (home / "runs").iterdir()
    return folder, done.stdout


def test_a_killed_parallel_study_ends_as_an_unbroken_serial_one(home, resumed):
    folder, shown = resumed
    assert "done already" in shown
    compare.main(options(home, *STUDY.split(), "--workers", 1, "--out", home / "serial"))
    ours, serial = (json.loads((f / "study.json").read_text()) for f in (folder, home / "serial"))
    assert [arm["name"] for arm in ours["arms"]] == [
        "baseline",
        "augment",
        "early-stop",
        "l2=0.01",
        "l2=1",
    ]
    assert (folder / "figures" / "sweep.png").is_file()
    for arm, twin in zip(ours["arms"], serial["arms"], strict=True):
        assert arm["verdict"] == twin["verdict"]
        for name in ("accuracy", "loss", "gap"):
            assert arm[name] == pytest.approx(twin[name], abs=1e-4)
    for run in folder.glob("tensorboard/augment/*/dev"):
        assert len(EventAccumulator(str(run)).Reload().Scalars("loss")) == 8
    assert len(list(folder.glob("tensorboard/augment/*"))) == 6


def test_tables_fit_80_columns_unfolded_and_lists_follow_the_figure_that_they_show(resumed):
    folder, shown = resumed
    rows = [line for line in shown.splitlines() if line.startswith("early-stop ")]
    assert len(rows) == 3 and max(map(len, rows)) <= 80 and rows[2].count(")") == 2
    mistakes = json.loads((folder / "study.json").read_text())["review"]["mistakes"]
    confidences = [mistake["confidence"] for mistake in mistakes]
    assert confidences and confidences == sorted(confidences, reverse=True)


def test_other_settings_or_data_cannot_continue_a_study(home, resumed, capsys):
    before = (resumed[0] / "audit.json").read_bytes()
    with pytest.raises(SystemExit):
        compare.main(options(home, *STUDY.split(), "--seed", 3, "--out", resumed[0]))
    assert "--seed was 0" in capsys.readouterr().err
    table = home / "my set.csv"
    original = table.read_text()
    rows = (f"{row},{number // 2}" for number, row in enumerate(original.splitlines()[1:]))
    for changed in (original.rpartition("\n")[0], "\n".join(["path,label,patient", *rows])):
        table.write_text(changed)
        try:
            with pytest.raises(SystemExit):
                compare.main(options(home, *STUDY.split(), "--out", resumed[0]))
        finally:
            table.write_text(original)
        assert "have changed" in capsys.readouterr().err
    assert (resumed[0] / "audit.json").read_bytes() == before


@pytest.fixture(scope="module")
def explained(home, resumed):
    """The advised command's run, and two more, explained against each other."""
    _, _, *advised = shlex.split(next(x for x in resumed[1].splitlines() if "fitgap train" in x))
    train.main([*advised, "--out", str(home / "advised")])
    for name, recipe in (("dropout", "--model mlp"), ("lasso", "--model logistic --reg l1")):
        train.main(options(home, *recipe.split(), "--epochs", 5, "--out", home / name))
        explain.main([str(home / name), str(home / "advised")])
    return [home / name / "explain" for name in ("dropout", "lasso")]


def test_explanations_cover_what_each_run_used(home, explained):
    dropout, lasso = (json.loads((folder / "explain.json").read_text()) for folder in explained)
    assert 0 < dropout["curvature"]["effective_parameters"] < 72 and not dropout["l1_path"]
    reported = json.loads((home / "dropout" / "result.json").read_text())["dev"]
    assert dropout["dropout"]["scaled_loss"] == pytest.approx(reported["loss"], abs=1e-5)
    assert 0 < dropout["dropout"]["mean_difference"] < 0.1
    assert lasso["l1_path"][0]["nonzero"] == 0 < lasso["l1_path"][-1]["nonzero"]
    assert lasso["dropout"] is None and len(lasso["runs"]) == 2


def test_no_cell_of_any_table_is_a_formula(home, resumed, explained):
    tables = list(home.glob("*/**/*.csv"))
    assert {"arms.csv", "mistakes.csv", "confusion.csv", "layers.csv"} <= {t.name for t in tables}
    for table in tables:
        with table.open() as file:
            assert not any(cell.startswith(("=", "@")) for row in csv.reader(file) for cell in row)


@needs_browser
@pytest.mark.parametrize("width", [1280, 360])
def test_every_page_is_whole_fits_the_screen_and_keeps_names_as_text(
    home, resumed, explained, width
):
    with open_page(width) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for folder in (resumed[0], home / "advised", *explained):
            page.goto((folder / "report.html").as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
            assert len(widths) > 3 and all(widths)
            if folder != explained[1]:
                text = page.inner_text("body")
                assert CLASSES[0] in text and "@<b>" in text
        assert all(url.startswith("data:") or url.endswith("report.html") for url in requests)


def test_a_study_that_shrinks_its_images_says_so_and_advises_that_size(tmp_path, capsys):
    data = tinted(30, side=64, tint=60)
    study = fitgap.compare(data, model="logistic", arms="l2", budget=0.001, workers=1, out=tmp_path)
    shown = capsys.readouterr().out
    assert (study.shrunk_to, study.folds, study.repeats) == ("32x32", 3, 2)
    assert "shrunk to 32x32" in shown and "--size 32" in shown and "this can take" in shown
