"""More work must never mean more tracing."""

import io
from unittest.mock import patch
from urllib.request import ProxyHandler, build_opener

import pytest
from PIL import Image

import fitgap
from fitgap.training import extraction
from support import tinted, tiny_backbone

pytestmark = pytest.mark.usefixtures("blank_charts", "no_saved_model")

tf = pytest.importorskip("tensorflow")

SMALL = {"widths": (2, 4), "batch_size": 8}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    fitgap.train(tinted(30), **SMALL, epochs=1, out=home / "run")
    tiny_backbone(home / "backbone")
    return home


def train(home, work, out):
    fitgap.train(tinted(30 * work), **SMALL, epochs=2 * work, min_steps=1000, out=out)


def compare(home, work, out):
    options = {"arms": "l2,dropout", "epochs": work, "folds": 2, "repeats": work, "workers": 1}
    fitgap.compare(tinted(30), **SMALL, **options, out=out)


def tune(home, work, out):
    options = {"trials": work, "epochs": 1, "folds": 2, "workers": 1}
    fitgap.tune(tinted(30), model="logistic", **options, out=out)


def features(home, work, out):
    extraction._latest_program.clear()
    backbone = {"model": "pretrained", "backbone": home / "backbone", "augment": "flip,zoom"}
    options = {"arms": "augment", "epochs": 1, "folds": 2, "repeats": 1, "workers": 1}
    fitgap.compare(
        tinted(30 * work, side=12, seed=work), **backbone, **options, batch_size=4, out=out
    )


def review(home, work, out):
    extraction._latest_program.clear()
    fitgap.review(tinted(30 * work, side=12, seed=9 + work), backbone=home / "backbone", out=out)


def predict(home, work, out):
    fitgap.predict(home / "run", tinted(2100 * work - 2000)[0])


def explain(home, work, out):
    fitgap.explain(home / "run", images=8 * work, out=out)


def serve(home, work, out):
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "PNG")
    with fitgap.serve(home / "run", port=0) as server:
        for _ in range(3 * work):
            build_opener(ProxyHandler({})).open(f"{server.url}/predict", file.getvalue()).close()


def versus(home, work, out):
    fitgap.versus(home / "run", home / "run", tinted(30 * work, seed=1), out=out)


@pytest.mark.parametrize(
    "command", [train, compare, tune, features, review, predict, explain, serve, versus]
)
def test_three_times_the_work_is_traced_no_more(home, tmp_path, command):
    graph, counts = tf.__internal__.FuncGraph, []
    for work in (1, 3):
        with patch.object(graph, "__init__", autospec=True, side_effect=graph.__init__) as traces:
            command(home, work, tmp_path / str(work))
        counts.append(traces.call_count)
    assert 0 < counts[1] <= counts[0]
