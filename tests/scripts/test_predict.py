import csv
import json
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

import fitgap
from fitgap.scripts import predict
from support import REAL_DATA, needs_real_data, needs_tensorflow, tinted

pytestmark = [pytest.mark.both_backends, pytest.mark.usefixtures("blank_charts")]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for number, (image, label) in enumerate(zip(*tinted(60, classes=3), strict=True)):
        folder = home / "set" / ("val" if number % 4 == 0 else "train") / ("=a", "b", "c")[label]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    fitgap.train(home / "set", model="mlp", epochs=20, positive="=a", out=home / "run")
    return home


def test_a_labelled_folder_or_archive_gets_the_runs_own_scores(home):
    result = json.loads((home / "run" / "result.json").read_text())
    for images in (home / "set", shutil.make_archive(home / "set", "zip", home / "set")):
        scores = fitgap.predict(home / "run", images).scores
        for ours, theirs in ((scores["train"], result["train"]), (scores["val"], result["dev"])):
            assert ours.confusion == theirs["confusion"]
            assert ours.loss == pytest.approx(theirs["loss"], abs=1e-5)


def test_bad_files_are_named_and_the_rest_are_written(home, tmp_path, capsys):
    good = sorted((home / "set" / "val").glob("*/*"))[:3]
    for day, file in zip(("monday", "tuesday"), good[1:], strict=True):
        (tmp_path / "loose" / day).mkdir(parents=True)
        shutil.copy(file, tmp_path / "loose" / day)
    (tmp_path / "loose" / "monday" / "torn.jpg").write_bytes(b"\xff\xd8\xff")
    (tmp_path / "torn.zip").write_bytes(b"PK")
    inputs = [tmp_path / "torn.zip", good[0], tmp_path / "missing.png", tmp_path / "loose"]
    predict.main([*map(str, (home / "run", *inputs, "--out", tmp_path / "out.csv"))])
    shown = capsys.readouterr().out
    assert (
        all(name in shown for name in ("torn.jpg", "torn.zip", "missing.png"))
        and "accuracy" not in shown
    )
    with (tmp_path / "out.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header == ["path", "label", "confidence", "non-=a", "'=a"]
    assert [row[0].rpartition("/")[2] for row in rows] == [file.name for file in good]
    for _, label, confidence, *answers in rows:
        assert answers[header.index(label) - 3] == confidence == max(answers, key=float)


@pytest.mark.parametrize(
    ("header", "cells", "scored"),
    [
        ("filename", ["", "", ""], 0),
        ("path;split", [";test"] * 3, 0),
        ("path,label", [",=a", ",", ",NA"], 1),
    ],
)
def test_a_table_needs_no_labels(home, tmp_path, header, cells, scored):
    files = sorted((home / "set" / "val").glob("*/*"))[::5]
    rows = [f"{file}{rest}" for file, rest in zip(files, cells, strict=True)]
    (tmp_path / "new.csv").write_text("\n".join([header, *rows]))
    answers, singly = (fitgap.predict(home / "run", x) for x in (tmp_path / "new.csv", files))
    assert np.array_equal(answers.probabilities, singly.probabilities)
    assert sum(score.count for score in answers.scores.values()) == scored


@pytest.mark.parametrize("labels", [{}, {"y_test": np.full(6, -1)}])
def test_arrays_need_no_labels(home, tmp_path, labels):
    np.savez(tmp_path / "new.npz", x_test=tinted(60, classes=3)[0][:6], **labels)
    answers = fitgap.predict(home / "run", tmp_path / "new.npz")
    files = [next(home.glob(f"set/*/*/{number}.png")) for number in range(6)]
    assert np.array_equal(answers.probabilities, fitgap.predict(home / "run", files).probabilities)
    assert not answers.scores


def test_it_overwrites_only_predictions_and_needs_one_good_image(home, tmp_path):
    for _ in range(2):
        fitgap.predict(home / "run", home / "set", out=tmp_path / "answers.csv")
    (tmp_path / "labels.csv").write_text("\npath,label\n")
    with pytest.raises(fitgap.FitgapError, match="does not hold predictions"):
        fitgap.predict(home / "run", home / "set", out=tmp_path / "labels.csv")
    with pytest.raises(fitgap.FitgapError, match=r"nothing\.jpg"):
        fitgap.predict(home / "run", "nothing.jpg")


@needs_tensorflow
@needs_real_data
def test_the_encoded_signature_agrees_with_predict_on_real_photos(tmp_path):
    import tensorflow as tf

    with zipfile.ZipFile(REAL_DATA / "pets.zip") as archive:
        archive.extractall(tmp_path, [n for n in archive.namelist() if "validation" in n][::3])
    photos = tmp_path / "pets" / "validation"
    run = fitgap.train(
        photos, size=32, reg="none", epochs=15, early_stop=False, out=tmp_path / "run"
    )
    ours = fitgap.predict(run, photos)
    serve = tf.saved_model.load(run.folder / "saved_model").signatures["encoded"]
    served = serve(files=tf.stack([tf.io.read_file(path) for path in ours.paths]))
    np.testing.assert_allclose(served["probabilities"], ours.probabilities, atol=1e-4)
    assert ours.probabilities.std() > 0.2


@needs_tensorflow
def test_the_export_keeps_a_pixel_range_and_says_which_files_it_refuses(tmp_path, capsys):
    import tensorflow as tf

    random = np.random.default_rng(0)
    for number in range(30):
        file = tmp_path / "scans" / "ab"[number % 2] / f"{number}.{'png' if number else 'tif'}"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 2000 + number % 2 * 2000, (8, 8), np.uint16)).save(file)
    options = {"model": "logistic", "epochs": 5, "learning_rate": 0.05, "pixel_range": (0, 4095)}
    run = fitgap.train(tmp_path / "scans", **options, out=tmp_path / "run")
    assert "of your files; its encoded signature refuses a/0.tif" in capsys.readouterr().out
    ours = fitgap.predict(run, sorted(tmp_path.glob("scans/*/*.png")))
    serve = tf.saved_model.load(run.folder / "saved_model").signatures["encoded"]
    served = serve(files=tf.stack([tf.io.read_file(path) for path in ours.paths]))
    np.testing.assert_allclose(served["probabilities"], ours.probabilities, atol=1e-5)


def test_images_that_the_run_learnt_from_are_in_no_held_out_score(home, tmp_path, capsys):
    for label, source, count in (("=a", "train", 4), ("b", "val", 3)):
        (folder := tmp_path / "test" / label).mkdir(parents=True)
        for number, file in enumerate(sorted((home / "set" / source / label).iterdir())[:count]):
            Image.open(file).save(folder / f"saved again {number}.{('png', 'bmp')[number % 2]}")
        Image.fromarray(tinted(1, seed=count)[0][0]).save(folder / "new.png")
    scores = fitgap.predict(home / "run", tmp_path / "test").scores
    counts = {name: score.count for name, score in scores.items()}
    assert counts == {"all": 2, "seen in train": 4, "seen in dev": 3}
    assert "trained on 4 of these" in capsys.readouterr().out


def test_images_of_a_class_that_the_model_lacks_are_counted(tmp_path, capsys):
    images, labels = tinted(45, classes=3)
    names = np.array(["ash", "birch", "elm"])[labels]
    known = np.flatnonzero(labels[:30] < 2)
    run = fitgap.train((images[known], names[known]), model="logistic", epochs=1, out=tmp_path)
    answers = fitgap.predict(run, (images[30:], names[30:]))
    assert (answers.scores["all"].count, answers.unknown_labels) == (10, {"elm": 5})
    assert "5 images of a class that the model lacks: elm" in capsys.readouterr().out


def test_single_arrays_of_any_kind_are_read_in_memory(tmp_path, monkeypatch):
    images, labels = tinted(30)
    run = fitgap.train((images, labels), model="logistic", epochs=1, out=tmp_path / "run")
    monkeypatch.setenv("FITGAP_CACHE", str(tmp_path / "cache"))
    one = images[0]
    answers = fitgap.predict(run, [one, one / 255, np.moveaxis(one, 2, 0), one * np.nan])
    assert answers.paths == ["images[0]", "images[1]", "images[2]"]
    np.testing.assert_allclose(answers.probabilities, answers.probabilities[[0, 0, 0]], atol=1e-6)
    assert [file.path for file in answers.skipped] == ["images[3]"]
    assert fitgap.predict(run, one).paths == ["images[0]"] and not [*tmp_path.glob("cache/*.npz")]
