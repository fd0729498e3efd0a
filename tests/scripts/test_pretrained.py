"""A tiny backbone in a local folder, through every command."""

import json
import os

import numpy as np
import pytest

import fitgap
from fitgap.data.saved_splits import read_splits
from fitgap.models import backbones
from fitgap.scripts import compare, explain, train, tune
from fitgap.settings import Recipe
from fitgap.study.training import Training
from fitgap.training import extraction, features
from support import picture, python, script, tinted, tiny_backbone, trainer_for

pytestmark = pytest.mark.usefixtures("blank_charts")

pytest.importorskip("keras_hub")

IMAGES, LABELS = tinted(60, side=12)
EVERY = np.arange(60)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    tiny_backbone(home / "backbone")
    np.savez(home / "set.npz", x=IMAGES, y=LABELS)
    return home


def options(home, more):
    model = ["--model", "pretrained", "--backbone", str(home / "backbone")]
    return ["--data", str(home / "set.npz"), *model, *more.split()]


def extract_features(images, recipes, trained, scored):
    return extraction.extract_features(recipes[0].backbone, images, recipes, trained, scored, 60)


def recipe(home, **more):
    return Recipe(model="pretrained", backbone=str(home / "backbone"), **more)


@pytest.mark.parametrize(
    "mode", ["--augment flip,zoom,mixup", "--fine-tune --reg l2,weight-average"]
)
def test_a_run_exports_its_preprocessing_and_is_explained(home, mode, tmp_path):
    run = tmp_path / "run"
    train.main(options(home, f"{mode} --test-flips --learning-rate 0.03 --epochs 25 --out {run}"))
    result = json.loads((run / "result.json").read_text())
    assert result["dev"]["accuracy"] > 0.9
    loss = python(
        "import sys, numpy as np, tensorflow as tf\n"
        "data, serve = np.load(sys.argv[1]), tf.saved_model.load(sys.argv[2])\n"
        "answers = serve.signatures['serving_default'](images=data['x'])['probabilities']\n"
        "print(-np.log(answers.numpy()[np.arange(60), data['y']]).sum())",
        home / "set.npz",
        run / "saved_model",
    )
    reported = sum(result[split]["loss"] * result[split]["count"] for split in ("train", "dev"))
    assert float(loss) == pytest.approx(reported, rel=1e-3)
    explain.main([str(run)])
    assert json.loads((run / "explain" / "explain.json").read_text())["curvature"]["eigenvalues"]


def test_features_are_computed_once_and_do_not_depend_on_the_cache(home, monkeypatch, tmp_path):
    zoomed = [recipe(home, zoom=0.45, views=2)]
    extract_features(IMAGES, zoomed, EVERY[5::3], EVERY[5::3])
    topped_up = extract_features(IMAGES, zoomed, EVERY, EVERY)
    with monkeypatch.context() as patch:
        patch.delattr(backbones, "features")
        assert np.array_equal(extract_features(IMAGES, zoomed, EVERY, EVERY).rows, topped_up.rows)
    monkeypatch.setenv("FITGAP_CACHE", str(tmp_path))
    fresh = extract_features(IMAGES, zoomed, EVERY, EVERY)
    np.testing.assert_allclose(fresh.rows, topped_up.rows, atol=1e-5)
    assert len(np.unique(fresh.rows, axis=0)) == 3 * 60


def test_the_mirrored_view_is_of_the_mirror_images(home):
    flipped = [recipe(home, augment=("flip",))]
    ours, mirrors = (
        extract_features(x, flipped, EVERY, EVERY) for x in (IMAGES, IMAGES[:, :, ::-1])
    )
    np.testing.assert_allclose(ours.rows[60:], mirrors.rows[:60], atol=1e-5)


def test_l2_holds_a_fine_tuned_backbone_near_its_start_or_pulls_it_to_zero(home):
    def change(strength, **more):
        tuned = recipe(home, fine_tune=True, reg=("l2",), l2=(strength,), epochs=20, **more)
        trainer = trainer_for(IMAGES, LABELS, [tuned])
        start = trainer.learner_for(tuned).network.state["backbone/0"].numpy()
        end = trainer.fit(tuned, EVERY, EVERY, 0).weights["backbone/0"]
        return np.abs(end - start).mean(), np.mean(np.abs(end) < np.abs(start))

    assert change(100)[0] < change(0)[0] / 5
    assert change(100, l2_towards="zero")[1] > 0.98


def test_a_study_can_set_a_backbone_against_a_network_from_scratch(home, tmp_path):
    arm = f"frozen: --model pretrained --backbone {home / 'backbone'} --learning-rate 0.03"
    study = f"--model logistic --epochs 10 --folds 3 --repeats 1 --workers 1 --out {tmp_path}"
    compare.main(["--data", str(home / "set.npz"), *study.split(), "--arm", arm])
    _, frozen = json.loads((tmp_path / "study.json").read_text())["arms"]
    assert frozen["accuracy"] > 0.9


def test_offline_or_with_a_wrong_folder_the_error_says_what_to_do(home, tmp_path):
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    for backbone, advice in (("dinov2-small", "hf download facebook/"), (tmp_path, "cannot load")):
        arguments = options(home, f"--backbone {backbone} --out {tmp_path / 'run'}")
        done = script("train", *arguments, env=offline)
        assert done.returncode == 1 and done.stderr.count("\n") == 1 and advice in done.stderr
        assert not (tmp_path / "run").exists()


def test_a_search_and_its_final_run_take_the_same_views(home, monkeypatch, tmp_path):
    monkeypatch.setattr(features, "_FEW_IMAGES", 55)  # between the 48 of train and the pool's 60
    counts, rows = [], features.Features.training_rows
    monkeypatch.setattr(
        features.Features, "training_rows", lambda *a: counts.append(len(rows(*a))) or rows(*a)
    )
    one_candidate = "--trials 1 --folds 2 --epochs 1 --workers 1"
    tune.main(options(home, f"{one_candidate} --augment flip,zoom --out {tmp_path}"))
    assert counts == [2, 2, 2]


def test_shots_of_one_object_stay_together_and_every_model_has_one_test_set(home, tmp_path):
    random, objects = np.random.default_rng(0), np.arange(90) // 3
    colours = random.integers(0, 200, (30, 1, 1, 3))[objects]
    shots = (colours + random.integers(0, 56, (90, 12, 12, 3))).astype(np.uint8)
    options = {
        "data": (shots, objects % 2),
        "epochs": 1,
        "test_fraction": 0.2,
        "duplicates": "exact",
    }
    frozen = {"model": "pretrained", "backbone": home / "backbone"}

    def roles(name, **more):
        run = fitgap.train(**options, **more, augment="none", out=tmp_path / name)
        saved = read_splits(run.folder / "splits.csv")
        return np.array(
            [saved[path] for path in sorted(saved, key=lambda p: int(p[:-1].split("[")[1]))]
        )

    def parted(roles):
        return len(set(objects[roles == "train"]) & set(objects[roles == "dev"]))

    plain, grouped = roles("plain", model="logistic"), roles("grouped", **frozen)
    assert np.array_equal(plain == "test", grouped == "test")
    assert parted(grouped) < parted(plain) / 2
    assert np.array_equal(roles("grouped", **frozen), grouped)  # it opens again


def test_in_a_study_a_backbone_and_a_network_from_scratch_each_get_their_own_size(
    home, tmp_path, monkeypatch
):
    paths = [f"{name}/{number}.png" for name in "ab" for number in range(6)]
    for seed, path in enumerate(paths):
        (tmp_path / "photos" / path).parent.mkdir(parents=True, exist_ok=True)
        picture(seed, (240, 240)).save(tmp_path / "photos" / path)
    shapes, extract, run = {}, extraction.extract_features, Training.run

    def extracting(backbone, images, *more, **named):
        shapes["backbone"] = images.shape[1:3]
        return extract(backbone, images, *more, **named)

    def running(training, fitter, labels):
        fit = fitter.fit(training.recipe, training.fold.train[1], training.fold.scored, 0)
        shapes.setdefault(training.recipe.model, fit.architecture.image_shape)
        return run(training, fitter, labels)

    monkeypatch.setattr(extraction, "extract_features", extracting)
    monkeypatch.setattr(Training, "run", running)
    few = "--model logistic --epochs 1 --folds 2 --repeats 1 --workers 1"
    arm = f"frozen: --model pretrained --backbone {home / 'backbone'}"
    compare.main(
        [
            "--data",
            str(tmp_path / "photos"),
            *few.split(),
            "--arm",
            arm,
            "--out",
            str(tmp_path / "out"),
        ]
    )
    assert (shapes["backbone"], shapes["logistic"]) == ((224, 224), (64, 64))
