"""Whole jobs on imitated cards: float16 on a T4, and bfloat16 on an A100."""

import json
import runpy
import sys

import keras
import numpy as np
import pytest
from keras import layers

import fitgap
from fitgap.training.device import transforms
from fitgap.training.device.resident import DeviceImages
from fitgap.training.trainer import Trainer
from support import REAL_DATA, ROOT, needs_real_data, needs_tensorflow, tinted

pytestmark = [pytest.mark.both_backends, pytest.mark.usefixtures("blank_charts")]

EACH_CARD = pytest.mark.parametrize(
    ("card", "precision"), [("Tesla T4", "float16"), ("A100", "bfloat16")]
)


@pytest.fixture
def command(monkeypatch, tmp_path):
    def run(name, options, result):
        out = tmp_path / name
        data = ["--data", str(REAL_DATA / "catvnoncat"), "--size", "16", "--out", str(out)]
        monkeypatch.setattr(sys, "argv", [name, *data, *options.split()])
        runpy.run_path(f"{ROOT}/scripts/{name}.py", run_name="__main__")
        return json.loads((out / result).read_text())

    return run


@needs_real_data
@EACH_CARD
def test_the_main_job_and_a_study_of_the_course_photos(imitate, command, card, precision):
    imitate(card)
    run = command(
        "train", "--reg l2 --widths 8,16,32 --learning-rate 0.003 --epochs 15", "result.json"
    )
    assert (run["machine"]["device"], run["machine"]["precision"]) == (f"GPU ({card})", precision)
    assert run["train"]["loss"] < 0.8 * run["history"][0]["train_loss"]
    assert run["train"]["balanced_accuracy"] > 0.6  # chance is 0.5

    # An arm that is the baseline again comes last, and must not be touched by those before it.
    quick = "--widths 8,16,32 --epochs 12 --learning-rate 0.01 --schedule linear"
    study = command(
        "compare",
        f"{quick} --folds 2 --repeats 1 --workers 1 --arms l2,all --arm again:--patience=9",
        "study.json",
    )
    baseline, _, _, again = study["arms"]
    assert study["machine"]["precision"] == precision
    assert again["loss"] == baseline["loss"] and baseline["train_accuracy"] > 0.8


@needs_tensorflow
@pytest.mark.parametrize(
    ("layer", "has_xla"),
    [
        (lambda: layers.Resizing(6, 6), True),
        (lambda: layers.Resizing(6, 6, "bicubic"), False),
        (lambda: layers.Resizing(6, 6, antialias=True), False),
        (lambda: layers.RandomZoom(0.1), False),
    ],
)
@pytest.mark.filterwarnings("error:Model doesn't support")
def test_a_users_network_gets_xla_only_if_it_can(imitate, tmp_path, monkeypatch, layer, has_xla):
    imitate("Tesla T4")
    compiled, fit = [], Trainer._run_epochs
    monkeypatch.setattr(
        Trainer, "_run_epochs", lambda *a: compiled.append(a[1].policy.xla) or fit(*a)
    )
    stack = [layers.Rescaling(1 / 255), layer(), layers.Flatten(), layers.Dense(2)]
    network = keras.Sequential([keras.Input((8, 8, 3)), *stack])
    data = tinted(70, tint=90)
    run = fitgap.train(data, network=network, epochs=8, learning_rate=0.05, out=tmp_path)
    assert compiled == [has_xla]
    assert np.mean(np.array(fitgap.predict(run, data[0]).labels, int) == data[1]) > 0.9


@needs_tensorflow
def test_tf32_is_off_while_fitgap_computes_and_as_it_was_afterwards(imitate, tmp_path, monkeypatch):
    from tensorflow import config

    from fitgap.serving.formats import saved_model

    is_on, seen = config.experimental.tensor_float_32_execution_enabled, {}
    for owner, name in (
        (Trainer, "_run_epochs"),
        (DeviceImages, "inputs_for"),
        (saved_model, "_check_images"),
    ):

        def spy(*arguments, name=name, real=getattr(owner, name), **named):  # noqa: B008
            seen[name] = seen.get(name, False) or is_on()
            return real(*arguments, **named)

        monkeypatch.setattr(owner, name, spy)

    def spying_inference(*arguments):
        program = transforms.inference(*arguments)
        return lambda x: seen.update(predict=seen.get("predict", False) or is_on()) or program(x)

    monkeypatch.setattr("fitgap.serving.prediction.inference", spying_inference)
    imitate("A100")
    run = fitgap.train(tinted(30), model="logistic", epochs=1, out=tmp_path)
    (tmp_path / "saved_model").rename(tmp_path / "first")
    fitgap.export(run)
    fitgap.predict(run, tinted(3)[0])
    assert list(seen.values()) == [False] * 4 and is_on()
