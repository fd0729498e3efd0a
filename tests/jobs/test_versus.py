import csv
import shutil

import numpy as np
import pytest
from PIL import Image

import fitgap
from fitgap.scoring.versus import paired_change
from fitgap.scripts import versus
from support import picture, tiny_backbone

pytestmark = pytest.mark.usefixtures("no_saved_model")

QUICK = {"model": "logistic", "augment": "none", "size": 16, "early_stop": False}
GOOD, POOR = {"epochs": 25, "learning_rate": 0.003}, {"epochs": 1, "learning_rate": 1e-7}
NAMES = ("red", "green", "blue")


def write(root, numbers, classes=2):
    """Smooth pictures, each tinted by its class."""
    for number in numbers:
        pixels = np.array(picture(number)) // 2
        pixels[..., number % classes] += 60
        (root / NAMES[number % classes]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / NAMES[number % classes] / f"{number}.png")
    return root


def paths_in(run, *roles):
    rows = csv.DictReader((run / "splits.csv").read_text().splitlines())
    return {row["path"] for row in rows if row["split"] in roles}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    fitgap.train(write(home / "week1", range(60)), **QUICK, **POOR, out=home / "old")
    write(write(home / "week2", range(240)), range(302, 450, 3), classes=3)
    fitgap.train(home / "week2", **QUICK, **GOOD, test_fraction=0.4, out=home / "new")
    return home


def test_only_images_that_neither_saw_count_and_a_new_class_stands_apart(home, tmp_path):
    found = fitgap.versus(home / "old", home / "new", out=tmp_path)
    fair = paths_in(home / "new", "test") - paths_in(home / "old", "train", "dev")
    shared = sorted(path for path in fair if not path.startswith("blue"))
    truth = np.array([path.partition("/")[0] for path in shared])
    old, new = (
        np.array(fitgap.predict(home / run, [home / "week2" / p for p in shared]).labels) == truth
        for run in ("old", "new")
    )
    overall = found.overall
    assert (overall.count, overall.old, overall.new) == (len(shared), old.mean(), new.mean())
    assert [each.path for each in found.mended] == [*np.array(shared)[new & ~old]]
    assert found.verdict == "better" and found.only_new == ["blue"]
    assert found.by_class["blue"].old == 0 < found.by_class["blue"].new
    assert found.mended[0].path in (tmp_path / "report.html").read_text()


def test_edited_copies_of_either_runs_images_are_left_out_of_other_data(home, tmp_path):
    fresh = write(tmp_path / "fresh", range(1000, 1040))
    for number, path in enumerate(sorted(paths_in(home / "old", "train"))[:10]):
        copy = Image.open(home / "week1" / path).resize((60, 60))
        copy.save(fresh / path.partition("/")[0] / f"copy{number}.jpg", quality=90)
    found = fitgap.versus(home / "new", home / "old", fresh, out=tmp_path / "out")
    assert (found.overall.count, found.verdict) == (40, "worse") and "10 of the 50" in found.notes[
        0
    ]


def test_corrected_labels_are_used_with_the_earlier_ones_beside_them(home, tmp_path):
    fresh = write(tmp_path / "fresh", range(1000, 1040))
    (file := tmp_path / "corrections.csv").write_text("path,label\nred/1000.png,green\n")
    found = fitgap.versus(home / "old", home / "new", fresh, corrections=file, out=tmp_path / "out")
    assert found.by_class["green"].count == 21
    assert found.with_earlier_labels.new == pytest.approx(found.overall.new + 1 / 40)


def test_with_nothing_unseen_it_asks_for_data_and_leaves_no_folder(home, tmp_path, capsys):
    with pytest.raises(SystemExit):
        versus.main([str(home / "new"), str(home / "old"), "--out", str(tmp_path / "out")])
    assert "--data" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_runs_fitted_on_everything_are_paired_out_of_fold(home, tmp_path):
    options = {"backbone": tiny_backbone(tmp_path / "backbone"), "groups": "none", "size": 16}
    photos = shutil.copytree(home / "week1", tmp_path / "photos")
    (photos / "red/0.png").rename(photos / "green/0.png")
    old = fitgap.tune(photos, **options, out=tmp_path / "old")
    (photos / "green/0.png").rename(photos / "red/0.png")
    new = fitgap.tune(write(photos, range(60, 80)), **options, out=tmp_path / "new")
    found = fitgap.versus(old, new, out=tmp_path / "out")
    assert found.out_of_fold == {"old": 60, "new": 80}
    assert found.overall.new == new.result.dev.accuracy
    assert found.with_earlier_labels.count == 80


@pytest.mark.parametrize(("count", "burst"), [(30, 1), (400, 1), (400, 10)])
@pytest.mark.parametrize(("up", "down"), [(0.02, 0.02), (0.15, 0.05), (0.01, 0)])
def test_the_interval_covers_the_true_change_even_with_relatives(count, burst, up, down):
    random, groups, hits = np.random.default_rng(0), np.arange(count) // burst, []
    for _ in range(500):
        change = random.choice([1, -1, 0], count, p=[up, down, 1 - up - down])[groups]
        found = paired_change(change <= 0, change >= 0, groups)
        hits.append(found.low <= up - down <= found.high)
    assert np.mean(hits) >= 0.93


def test_the_interval_is_bonett_and_prices():
    old, new = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [1, 1, 7, 12], axis=1).astype(bool)
    found = paired_change(old, new, np.arange(21))
    # Fagerland, Lydersen and Laake (2014), for the same table
    assert (found.low, found.high) == pytest.approx((0.013, 0.508), abs=1e-3)
