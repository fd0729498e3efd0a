import csv
import json
import shlex
import subprocess
import sys
import time

import keras
import numpy as np
import pytest

from fitgap.scripts import train, tune
from support import ROOT, script, tinted

pytestmark = pytest.mark.usefixtures("no_saved_model")

IMAGES, LABELS = tinted(120, tint=25)
SEARCH = "--model mlp --widths 32 --augment none --epochs 30 --folds 3"


def save(path, flip_test_labels=False):
    test_labels = 1 - LABELS[90:] if flip_test_labels else LABELS[90:]
    np.savez(path, x_train=IMAGES[:90], y_train=LABELS[:90], x_test=IMAGES[90:], y_test=test_labels)
    return ["--data", str(path), *SEARCH.split()]


def read(folder, name):
    return json.loads((folder / name).read_text())


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A search on two workers that was killed part way, then started again by the same command."""
    home = tmp_path_factory.mktemp("home")
    arguments = [*save(home / "set.npz"), "--trials", "12", "--workers", "2"]
    command = [sys.executable, ROOT / "scripts" / "tune.py", *arguments]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.DEVNULL) as first:
        while first.poll() is None and not any(
            log.read_text().count("intermediate_value") > 6
            for log in home.glob("runs/*/search.log")
        ):
            time.sleep(0.02)
        first.kill()
    (folder,) = (home / "runs").iterdir()
    begun = (folder / "search.log").read_text()
    begun = begun[: begun.rfind("\n") + 1]
    (folder / "search.log").write_text(begun + '{"op_code": 5, "wor')  # as a full disk leaves it
    done = script("tune", *arguments, cwd=home)
    assert (done.returncode, done.stderr) == (0, "")
    assert (folder / "search.log").read_text().startswith(begun)
    return folder, done.stdout


def test_a_killed_search_carries_on_prunes_and_says_what_is_held_out(tuned):
    folder, shown = tuned
    states = [candidate["state"] for candidate in read(folder, "tune.json")["candidates"]]
    assert states.count("complete") + states.count("pruned") == 12 and "pruned" in states
    for text in (shown, (folder / "report.html").read_text()):
        assert "only the test score is held out" in text


def test_it_leaves_the_run_of_its_printed_command_but_calibrated(tuned, tmp_path):
    folder, shown = tuned
    _, _, *advised = shlex.split(next(x for x in shown.splitlines() if "fitgap train" in x))
    train.main([*advised, "--out", str(tmp_path)])
    ours, plain = read(folder, "result.json"), read(tmp_path, "result.json")
    assert ours["test"]["confusion"] == plain["test"]["confusion"]
    assert read(folder, "settings.json") == read(tmp_path, "settings.json") | {"out": None}
    answers, raw = (
        np.array(keras.saving.load_model(f / "model.keras")(IMAGES[90:]))
        for f in (folder, tmp_path)
    )
    odds, raw_odds = (np.log(p[:, 1] / p[:, 0]) for p in (answers, raw))
    np.testing.assert_allclose(odds * ours["temperature"], raw_odds, atol=1e-3)
    loss = -np.log(answers[np.arange(30), LABELS[90:]]).mean()
    assert ours["temperature"] != 1 and ours["test"]["loss"] == pytest.approx(loss, abs=1e-4)


def test_a_finished_search_is_not_run_again(tuned, capsys):
    before = read(tuned[0], "tune.json")
    tune.main(["--config", str(tuned[0]), "--trials", "99", "--out", str(tuned[0])])
    assert "finished already" in capsys.readouterr().out and read(tuned[0], "tune.json") == before


def test_the_test_labels_choose_nothing(tmp_path):
    tables = []
    for flipped in (False, True):
        out = tmp_path / str(flipped)
        data = save(tmp_path / f"{flipped}.npz", flipped)
        tune.main([*data, "--trials", "3", "--workers", "1", "--out", str(out)])
        with (out / "candidates.csv").open() as file:
            tables.append((list(csv.reader(file)), read(out, "result.json")["dev"]))
    assert tables[0] == tables[1]


def test_with_no_time_it_still_finishes_one_candidate(tmp_path):
    out = tmp_path / "run"
    tune.main(
        [*save(tmp_path / "set.npz"), "--minutes", "1e-9", "--workers", "1", "--out", str(out)]
    )
    (only,) = read(out, "tune.json")["candidates"]
    assert only["values"] == {"l2_lambda": 5, "dropout": 0.5, "learning_rate": 3e-4}
