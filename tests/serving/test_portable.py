"""ONNX and LiteRT files, in their own runtimes."""

import json
import re
import shutil

import keras
import numpy as np
import pytest
from keras import layers
from PIL import Image

import fitgap
from fitgap.errors import FitgapError
from fitgap.scripts import export
from support import ROOT, picture, python, tinted, tiny_backbone

pytestmark = pytest.mark.usefixtures("blank_charts", "no_saved_model")

onnx = pytest.importorskip("fitgap.serving.formats.onnx")
litert = pytest.importorskip("fitgap.serving.formats.litert")

IMAGES, LABELS = tinted(120, classes=3, side=16, tint=60)
KINDS = {"onnx": onnx, "litert": litert}


def own_network(*first):
    stack = [layers.Rescaling(1 / 255), *first, layers.Conv2D(8, 3, activation="gelu")]
    head = [layers.Flatten(), layers.Dense(3, activation="softmax")]
    return keras.Sequential([keras.Input((16, 16, 3)), *stack, *head])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    np.savez(home / "set.npz", x=IMAGES, y=np.array(["a", "b", "é"])[LABELS])
    fitgap.train(home / "set.npz", widths="8,32,64", epochs=12, out=home / "runs" / "first")
    return home


@pytest.mark.parametrize("family", ["cnn", "fastnet", "pretrained", "own"])
def test_each_file_gives_the_runs_answers(home, tmp_path, capsys, family):
    options = {
        "fastnet": lambda: {"model": "fastnet", "widths": 32},
        "pretrained": lambda: {"model": "pretrained", "backbone": tiny_backbone(tmp_path / "b")},
        "own": lambda: {"network": own_network()},  # GELU needs Erfc, which ONNX lacks
    }
    run = home / "runs" / "first"
    if family != "cnn":
        chosen = {"epochs": 10, "test_flips": True, "learning_rate": 0.01, **options[family]()}
        fitgap.train(home / "set.npz", **chosen, out=(run := tmp_path / "run"))
    images = np.concatenate([IMAGES[:20], np.zeros_like(IMAGES[:1])])
    wanted = fitgap.predict(run, images)
    assert wanted.familiar[:-1].mean() > 0.8 and not wanted.familiar[-1]
    for name, kind in KINDS.items():
        plain, small = (fitgap.export(run, format=name, int8=int8) for int8 in (False, True))
        got, rough = kind.load(plain)(images), kind.load(small)(images[:-1])
        np.testing.assert_allclose(got["probabilities"], wanted.probabilities, atol=1e-3)
        assert got["familiar"].tolist() == wanted.familiar.tolist()
        assert np.array_equal(rough["probabilities"].argmax(1), wanted.probabilities[:-1].argmax(1))
        assert family == "own" or small.stat().st_size < 0.8 * plain.stat().st_size
    assert re.search(
        r"MB.*ms for one image.*\d+ dev images.*% held out", capsys.readouterr().out, re.S
    )
    assert json.loads((run / "classes.json").read_bytes())["classes"] == ["a", "b", "é"]


@pytest.mark.parametrize("name", KINDS)
def test_the_manuals_lines_answer_as_predict_does_without_tensorflow(home, monkeypatch, name):
    monkeypatch.chdir(home)
    fitgap.export("runs/first", format=name)
    (turned := Image.Exif())[0x0112] = 6
    picture(1, (900, 350)).save("cat.jpg", exif=turned)
    framing, *running = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/exporting.md").read_text(), re.S
    )
    barred = "import sys; sys.modules.update(tensorflow=None, keras=None, fitgap=None)\n"
    code = barred + framing + next(each for each in running if name in each)
    said, numbers = python(f"{code}print(probabilities[0].tolist())").splitlines()
    wanted = fitgap.predict("runs/first", "cat.jpg")
    assert said == f"{wanted.labels[0]} {wanted.familiar[0]}"
    np.testing.assert_allclose(json.loads(numbers), wanted.probabilities[0], atol=1e-5)


@pytest.fixture
def copy(home, tmp_path):
    ignored = shutil.ignore_patterns("*.onnx", "*.tflite", "classes.json")
    return shutil.copytree(home / "runs" / "first", tmp_path / "run", ignore=ignored)


@pytest.mark.parametrize(("int8", "cause"), [(False, "away from the network"), (True, "only 0.0%")])
def test_a_file_with_wrong_answers_is_not_kept(copy, monkeypatch, int8, cause):
    def load(file, real=litert.load):
        right = real(file)
        return lambda x: (a := right(x)) | {"probabilities": np.roll(a["probabilities"], 1, 1)}

    monkeypatch.setattr(litert, "load", load)
    before = set(copy.iterdir())
    with pytest.raises(FitgapError, match=cause):
        fitgap.export(copy, format="litert", int8=int8)
    assert set(copy.iterdir()) == before


@pytest.mark.parametrize("kind", KINDS.values())
def test_an_operation_that_the_format_lacks_is_named(kind):
    images = keras.Input((4, 4, 3), dtype="uint8")
    odd = layers.Lambda(lambda x: onnx.tf.math.digamma(x), output_shape=(3,))
    values = odd(keras.ops.mean(keras.ops.cast(images, "float32"), axis=(1, 2)))
    with pytest.raises(FitgapError, match="lacks Digamma"):
        kind.convert(keras.Model(images, {"probabilities": values, "familiar": values[:, 0] > 0}))


def test_data_that_has_moved_is_asked_for_and_then_found_by_its_content(home, copy, capsys):
    settings = json.loads((copy / "settings.json").read_text())
    (copy / "settings.json").write_text(json.dumps(settings | {"data": "gone.npz"}))
    with pytest.raises(SystemExit):
        export.main([str(copy), "--format", "onnx"])
    assert "--data" in capsys.readouterr().err
    relabelled = (IMAGES[::-1], np.arange(120) % 2)
    assert fitgap.export(copy, format="onnx", data=relabelled).name == "model.onnx"
    assert "100.0% held out" in capsys.readouterr().out
    with pytest.raises(FitgapError, match="--int8 needs --format"):
        fitgap.export(copy, int8=True)
