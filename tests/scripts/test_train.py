"""One real run through the command line, looked at from every side."""

import csv
import json
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace

import keras
import numpy as np
import pytest
from browser import needs_browser, open_page
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fitgap.data.collection import load_collection
from fitgap.errors import FitgapError
from fitgap.jobs.saved_settings import load_settings
from fitgap.jobs.train import train
from fitgap.scripts import export
from fitgap.settings import DataSettings, TrainSettings
from support import needs_tensorflow, numbered, python, script, write_pictures

pytestmark = pytest.mark.both_backends


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    options = "--reg l2,l1,dropout,max-norm --widths 8,16,32 --epochs 5 --no-early-stop"
    done = script("train", *options.split(), cwd=home)
    assert done.returncode == 0, done.stderr
    (folder,) = (home / "runs").iterdir()
    return folder, done, json.loads((folder / "result.json").read_text())


@pytest.fixture(scope="module")
def dev_set(run):
    sample = load_collection(DataSettings())
    with (run[0] / "splits.csv").open() as file:
        at = [sample.paths.index(r["path"]) for r in csv.DictReader(file) if r["split"] == "dev"]
    return sample.images[np.array(at)], sample.labels[at]


def test_the_terminal_shows_the_result_and_no_log_noise(run):
    _, done, result = run
    assert done.stderr == ""
    for text in ("drawn", "--data tfds:cifar10 --positive cat", "Device", "95% interval", "High"):
        assert text in done.stdout
    assert f"{result['dev']['accuracy']:.1%}" in done.stdout


def test_the_saved_model_has_the_reported_scores(run, dev_set):
    folder, _, result = run
    images, labels = dev_set
    answers = np.array(keras.saving.load_model(folder / "model.keras")(images))
    assert np.mean(answers.argmax(axis=1) == labels) == result["dev"]["accuracy"]
    loss = -np.log(answers[np.arange(len(labels)), labels]).mean()
    assert loss == pytest.approx(result["dev"]["loss"], abs=1e-5)
    assert [result[split]["count"] for split in ("train", "dev", "test")] == [400, 100, 100]
    assert result["gap"]["loss"] == result["dev"]["loss"] - result["train"]["loss"]
    assert (result["format_version"], result["best_epoch"], result["epochs_run"]) == (1, 5, 5)


@needs_tensorflow
def test_both_models_load_without_fitgap_and_agree(run, dev_set, tmp_path):
    np.save(tmp_path / "images.npy", dev_set[0])
    code = """
import sys; sys.modules["fitgap"] = None
import keras, numpy as np, tensorflow as tf
images = np.load(sys.argv[2])
expected = keras.saving.load_model(sys.argv[1] + "/model.keras")(images).numpy()
exported = tf.saved_model.load(sys.argv[1] + "/saved_model")
served = exported.signatures["serving_default"](images=images)
np.testing.assert_allclose(served["probabilities"], expected, atol=1e-5)
assert served["label"].numpy().tolist() == [[b"non-cat", b"cat"][i] for i in expected.argmax(1)]
print(served["probabilities"].dtype.name)
"""
    assert python(code, run[0], tmp_path / "images.npy").strip() == "float32"


@needs_tensorflow
def test_export_makes_a_missing_saved_model(run, tmp_path):
    ignore = shutil.ignore_patterns("saved_model")
    export.main([str(shutil.copytree(run[0], tmp_path / "run", ignore=ignore))])
    assert (tmp_path / "run" / "saved_model" / "saved_model.pb").exists()


def test_the_curves_end_at_the_reported_scores(run):
    folder, _, result = run
    logs = {s: EventAccumulator(str(folder / "tensorboard" / s)).Reload() for s in ("train", "dev")}
    for split, log in logs.items():
        for tag in ("accuracy", "loss"):
            assert [event.step for event in log.Scalars(tag)] == [1, 2, 3, 4, 5]
            slack = 0.05 if split == "train" else 0.02  # that curve follows a sample
            assert log.Scalars(tag)[-1].value == pytest.approx(result[split][tag], abs=slack)
    penalty = float(sum(keras.saving.load_model(folder / "model.keras").losses))
    assert logs["train"].Scalars("penalty")[-1].value == pytest.approx(penalty, rel=1e-4)
    assert "gap/accuracy" in logs["dev"].Tags()["scalars"]
    assert "weights/conv_1" in logs["train"].Tags()["histograms"]


@needs_tensorflow
@needs_browser
def test_the_real_tensorboard_shows_every_dashboard(run):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [f"--logdir={run[0] / 'tensorboard'}", "--host=127.0.0.1", f"--port={port}"]
    command = [sys.executable, "-m", "tensorboard.main", "--load_fast=false", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("TensorBoard" in line and "http" in line for line in server.stderr)
            time.sleep(1)
            with open_page() as page:
                for tab, text in (
                    ("scalars", "weight_norm"),
                    ("images", "augmented"),
                    ("histograms", "weights"),
                    ("hparams", "final/dev_accuracy"),
                ):
                    page.goto(f"http://127.0.0.1:{port}/#{tab}")
                    page.get_by_text(text).locator("visible=true").first.wait_for()
                runs = page.request.get(f"http://127.0.0.1:{port}/data/runs").json()
            assert sorted(runs) == ["dev", "train"]
        finally:
            server.terminate()


def test_an_existing_run_is_never_overwritten(run):
    before = {file: file.stat().st_mtime_ns for file in run[0].rglob("*")}
    done = script("train", "--out", run[0])
    assert done.returncode == 1 and "already exists" in done.stderr
    assert {file: file.stat().st_mtime_ns for file in run[0].rglob("*")} == before


def test_a_hidden_file_is_not_taken_for_scratch(tmp_path):
    (tmp_path / ".2024.notes").write_text("mine")
    with pytest.raises(FitgapError, match="not an empty folder"):
        train(TrainSettings(out=tmp_path))
    assert (tmp_path / ".2024.notes").read_text() == "mine"


def test_carrying_on_clears_only_our_own_drafts(run):
    ours, theirs = run[0] / ".fitgap-draft-12-model.keras", run[0] / ".2024.notes"
    ours.touch(), theirs.touch()
    train(replace(load_settings(run[0], TrainSettings), out=run[0]))
    assert theirs.exists() and not ours.exists()


def test_a_failed_run_leaves_its_folder_free(tmp_path):
    data = write_pictures(tmp_path / "set", numbered("a/", "b/"))
    with pytest.raises(FitgapError, match="NaN"):
        train(TrainSettings(data=str(data), model="mlp", learning_rate=1e30, out=tmp_path / "run"))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--data nowhere", "nowhere does not exist"),
        ("--network nowhere.keras", "--network nowhere.keras does not exist"),
        ("--model resnet", "resnet"),
        ("--augment flop", "flop"),
        ("--dropout 1.0", "below 1"),
        ("--size 4", "at least 8 pixels"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, options, message):
    done = script("train", *options.split(), "--out", "run", cwd=tmp_path)
    assert done.returncode != 0
    assert message in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())
