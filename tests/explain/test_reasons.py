"""Maps and neighbours, on images whose class is a planted square."""

import json
import shutil

import numpy as np
import pytest
from browser import needs_browser, open_page
from PIL import Image

import fitgap
from fitgap.explain.maps import look_at
from fitgap.jobs.saved_run import SavedRun
from fitgap.scripts import explain
from support import tiny_backbone

pytestmark = pytest.mark.usefixtures("blank_charts", "no_saved_model")

SIDE, CUE = 16, 4


def planted(count, seed):
    """Noise with a red or a blue square somewhere, and a mask of the square."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 2
    images = random.integers(60, 160, (count, SIDE, SIDE, 3), np.uint8)
    masks = np.zeros((count, SIDE, SIDE), bool)
    for mask, (top, left) in zip(masks, random.integers(0, 4, (count, 2)) * CUE, strict=True):
        mask[top : top + CUE, left : left + CUE] = True
    images[masks] = np.array([[255, 0, 0], [0, 0, 255]]).take(labels, 0).repeat(CUE**2, 0)
    return images, labels, masks


def share_found(maps, masks):
    """How often the brightest cell touches the square."""
    cells = len(maps[0])
    if cells == SIDE // CUE:  # a padded, strided convolution centres each cell on its first pixel
        masks = masks | np.roll(masks, 1, 1) | np.roll(masks, 1, 2) | np.roll(masks, 1, (1, 2))
    coarse = masks.reshape(len(masks), cells, SIDE // cells, cells, -1).any(axis=(2, 4))
    return np.mean([c.flat[np.argmax(m)] for c, m in zip(coarse, maps, strict=True)])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    images, labels, _ = planted(160, 0)
    labels[:8] ^= 1  # so that there are mistakes to show
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        split = "dev" if number % 5 == 0 else "train"
        (folder := home / "set" / split / ("red", "blue")[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    options = {"widths": "8,16,16", "epochs": 15, "learning_rate": 0.005, "reg": "none"}
    fitgap.train(home / "set", **options, duplicates="exact", groups="none", out=home / "cnn")
    return home


@pytest.mark.parametrize(
    "name", [pytest.param("cnn", marks=pytest.mark.both_backends), "pretrained"]
)
def test_the_map_finds_the_cue_until_the_weights_are_made_random(home, tmp_path, name):
    run = home / name
    if name == "pretrained":
        options = {"backbone": tiny_backbone(tmp_path / "backbone"), "test_flips": True}
        fitgap.tune(planted(160, 0)[:2], **options, duplicates="exact", groups="none", out=run)
    images, _, masks = planted(40, 1)
    reasons = fitgap.explain(run, images=images, out=tmp_path / "why")
    maps = np.array([each.map for each in reasons.images])
    assert share_found(maps, masks) >= 0.85
    alike = [near.label == each.predicted for each in reasons.images for near in each.neighbours]
    assert len(alike) == 160 and np.mean(alike) > 0.8

    saved = SavedRun.open(run)
    model, random = saved.load_model(), np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(random.permutation(weight.numpy().ravel()).reshape(weight.shape))
    classes = np.array([saved.result.classes.index(each.predicted) for each in reasons.images])
    scrambled = look_at(model, saved.result.architecture, images, classes).maps
    assert np.corrcoef(maps.ravel(), scrambled.ravel())[0, 1] < 0.6


def test_it_works_after_labels_are_mended_and_without_the_data(home, tmp_path, capsys):
    mended = shutil.copytree(home / "set", tmp_path / "mended")
    file = (mended / "train/red/1.png").rename(mended / "train/blue/was, 1.png")
    arguments = [home / "cnn", "--images", file, tmp_path / "none.png", "--data", mended]
    explain.main([*map(str, arguments), "--out", str(tmp_path / "why")])
    (reason,) = json.loads((tmp_path / "why" / "why.json").read_text())["images"]
    itself = {"path": "train/blue/was, 1.png", "label": "red", "label_now": "blue", "similarity": 1}
    assert reason["neighbours"][0] == itself and "none.png" in capsys.readouterr().out

    (home / "set").rename(home / "away")
    try:
        (alone,) = fitgap.explain(home / "cnn", images=file, out=tmp_path / "alone").images
    finally:
        (home / "away").rename(home / "set")
    assert (alone.map, alone.neighbours) == (reason["map"], [])
    fitgap.explain(home / "cnn", images=np.zeros((8, 8, 3), np.uint8), out=tmp_path / "blank")
    assert "Unlike the training images" in capsys.readouterr().out
    with pytest.raises(fitgap.FitgapError, match="at most 200"):
        fitgap.explain(home / "cnn", images=[file] * 201)


@needs_browser
def test_the_report_opens_in_plain_words_and_explains_its_mistakes(home):
    dev = json.loads((home / "cnn" / "result.json").read_text())["dev"]
    with open_page(width=400) as page:
        page.goto((home / "cnn" / "report.html").as_uri())
        summary = page.inner_text(".summary")
        assert f"It got {dev['accuracy']:.0%} right of 32 images" in summary
        assert "weakest class" in summary and "What to do next" in summary
        assert page.locator(".reason").count() == round(32 * (1 - dev["accuracy"])) > 0
        assert page.locator(".reason").first.locator("img").count() == 6
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
