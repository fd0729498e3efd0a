import csv
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.neighbors import NearestNeighbors

import fitgap
from fitgap.scripts import predict
from fitgap.serving.answering import IsFamiliar
from fitgap.serving.familiarity import MOST_REFERENCES, learn_familiarity
from support import picture, tinted

pytestmark = pytest.mark.both_backends

IMAGES, LABELS = tinted(400, tint=8)


def features(count, seed, width=40, shift=0.0):
    points = np.random.default_rng(seed).normal(shift, 1, (count, width))
    return points.astype(np.float32)


def test_the_layer_gives_scikit_learns_neighbours_and_passes_most_new_images():
    train, new, far = features(600, 0), features(2000, 1), features(200, 2, shift=1.5)
    learnt = learn_familiarity(train, train, np.eye(600, dtype=bool), is_of_features=True)
    distances, _ = NearestNeighbors(n_neighbors=3).fit(train).kneighbors(new)
    passes = np.asarray(IsFamiliar(learnt)(new))
    assert np.array_equal(passes, distances.mean(axis=1) <= learnt.limit)
    assert 0.95 < passes.mean() < 0.995 and not np.any(IsFamiliar(learnt)(far))


def test_relatives_do_not_tighten_the_limit():
    groups = np.arange(600) // 4
    bursts = features(150, 0)[groups] + features(600, 3) / 100
    learnt = learn_familiarity(bursts, bursts, groups[:, None] == groups, is_of_features=True)
    assert np.mean(IsFamiliar(learnt)(features(500, 1))) > 0.93


def test_the_summary_of_the_largest_set_takes_three_megabytes(tmp_path):
    train = features(MOST_REFERENCES, 0, width=768)
    learn_familiarity(train, train[:9], np.eye(9, len(train), dtype=bool), True).save(tmp_path)
    assert (tmp_path / "familiarity.npz").stat().st_size < 3.01e6


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    options = {"model": "logistic", "epochs": 10, "learning_rate": 0.003, "augment": "none"}
    data = IMAGES[:200], LABELS[:200]
    return fitgap.train(data, **options, out=tmp_path_factory.mktemp("run"))


def test_abstaining_leaves_only_strange_images_unanswered(run, tmp_path):
    strange = [np.full((8, 8, 3), 128, np.uint8), np.array(picture(0).resize((8, 8)))]
    np.savez(tmp_path / "new.npz", x=[*strange, *IMAGES[200:]])
    predict.main(
        [*map(str, (run.folder, tmp_path / "new.npz", "--abstain", "--out", tmp_path / "a"))]
    )
    labels = [row["label"] for row in csv.DictReader((tmp_path / "a").read_text().splitlines())]
    assert labels[:2] == ["", ""] and labels[2:].count("") <= 10
    assert "" not in fitgap.predict(run, tmp_path / "new.npz").labels


def test_min_confidence_answers_the_share_that_the_report_gives(run):
    rows = csv.DictReader((run.folder / "splits.csv").read_text().splitlines())
    dev = [int(row["path"].split("[")[1][:-1]) for row in rows if row["split"] == "dev"]
    point = next(each for each in run.result.review.coverage if each.share < 0.8)
    labels = np.array(fitgap.predict(run, IMAGES[dev], min_confidence=point.min_confidence).labels)
    assert np.mean(labels != "") == point.share
    assert np.mean((labels == LABELS[dev].astype(str))[labels != ""]) == point.accuracy


def test_an_earlier_run_learns_the_same_from_its_data(run, tmp_path):
    ignored = shutil.ignore_patterns("familiarity.npz")
    earlier = shutil.copytree(run.folder, tmp_path / "run", ignore=ignored)
    assert fitgap.predict(earlier, IMAGES).familiar is None
    ours, theirs = (fitgap.predict(each, IMAGES, abstain=True).labels for each in (earlier, run))
    assert ours == theirs and "" in ours


def test_images_in_memory_get_the_answers_of_their_files(run, tmp_path):
    wide, tall = picture(1, (90, 40)), picture(2, (30, 50)).convert("L")
    (turned := Image.Exif())[0x0112] = 6
    wide.save(tmp_path / "wide.png", exif=turned)
    tall.save(tmp_path / "tall.png")
    content = (tmp_path / "wide.png").read_bytes()
    opened = Image.open(io.BytesIO(content))
    given = [opened, np.array(tall), b"junk", content, np.array(tall.convert("RGB")) / 255]
    answers = fitgap.predict(run, given)
    files = fitgap.predict(run, [tmp_path / f"{n}.png" for n in ("wide", "tall", "wide", "tall")])
    np.testing.assert_allclose(answers.probabilities, files.probabilities, atol=1e-6)
    assert [file.path for file in answers.skipped] == ["images[2]"] and opened.size == (90, 40)
    assert fitgap.predict(run, opened).labels == files.labels[:1]
    with pytest.raises(fitgap.FitgapError, match="not int"):
        fitgap.predict(run, [3])
