"""Against real TFDS data sets, built here. The only server is on this machine."""

import socket
import time

import numpy as np
import pytest

from fitgap.errors import FitgapError
from support import load, load_and_split, tinted

tfds = pytest.importorskip("tensorflow_datasets")
IMAGES, LABELS = tinted(30, classes=3)


class Toy(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        label = tfds.features.ClassLabel(names=["dog", "cat", "ant"])
        features = {"id": tfds.features.Text(), "image": tfds.features.Image(), "label": label}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, manager):
        ranges = {"train": range(21), "test": range(21, 27), "unlabelled": range(27, 30)}
        return {name: self._generate_examples(rows) for name, rows in ranges.items()}

    def _generate_examples(self, rows):
        for row in rows:
            yield row, {"id": "", "image": IMAGES[row], "label": LABELS[row] if row < 27 else -1}


class Remote(Toy):
    url = None

    def _split_generators(self, manager):
        manager.download(self.url)


@pytest.fixture(autouse=True)
def private_data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_a_data_set_is_read_with_its_splits():
    collection, splits = load_and_split("tfds:toy", positive="cat")
    rows = [
        np.flatnonzero((image == IMAGES).all(axis=(1, 2, 3)))[0] for image in collection.images[:]
    ]
    assert sorted(np.take(rows, splits.test)) == list(range(21, 27))
    assert np.array_equal(collection.labels, LABELS[rows] == 1)
    assert collection.classes == ("non-cat", "cat") and len(rows) == 27


@pytest.mark.parametrize("listens", [False, True], ids=["refused", "silent"])
def test_an_unreachable_download_ends_quickly(listens, monkeypatch):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        monkeypatch.setattr(Remote, "url", f"http://127.0.0.1:{server.getsockname()[1]}/a.zip")
        started = time.monotonic()
        with pytest.raises(FitgapError, match=r"cannot reach http://127\.0\.0\.1"):
            load("tfds:remote")
    assert time.monotonic() - started < 15  # TFDS alone would take 204 s, or wait for ever


def test_an_unknown_name_is_named():
    with pytest.raises(FitgapError, match="no data set called 'no_such_set'"):
        load("tfds:no_such_set")
