import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fitgap.data import store
from support import load, numbered, picture, python, write_pictures


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setenv("FITGAP_CACHE", str(tmp_path / "cache"))
    return write_pictures(tmp_path / "photos", numbered("a/", "b/"))


@pytest.fixture
def decoded(monkeypatch):
    names, decode = [], store.decode
    monkeypatch.setattr(
        store, "decode", lambda raw, **k: names.append(raw.name) or decode(raw, **k)
    )
    return names


def assert_intact(collection):
    assert np.array_equal(collection.images[:], [picture(seed) for seed in range(10)])


def test_only_changed_files_are_decoded_again(photos, decoded):
    before = load(photos)
    decoded.clear()
    assert_intact(load(photos))
    assert decoded == []
    status = (photos / "a/1.png").stat()
    write_pictures(photos, ["a/1.png", "b/new.png"], first_seed=77)
    os.utime(photos / "a/1.png", ns=(status.st_atime_ns, status.st_mtime_ns))
    after = load(photos)
    assert sorted(decoded) == ["1.png", "new.png"]
    assert np.array_equal(after.images[1], picture(77))
    assert_intact(before)  # as a run in progress sees it


def test_two_processes_can_prepare_at_once(photos):
    code = (
        "import sys; from fitgap.data.collection import *;"
        "print(load_collection(DataSettings(data=sys.argv[1])).images[:].sum())"
    )
    with ThreadPoolExecutor() as pool:
        sums = set(pool.map(lambda _: int(python(code, photos)), range(3)))
    assert sums == {sum(np.sum(picture(seed)) for seed in range(10))}


def test_a_killed_writer_or_a_cleaner_spoils_nothing(photos, tmp_path):
    (photos / "b/4.png").rename(tmp_path / "later.png")
    load(photos)
    (pixels,) = tmp_path.glob("cache/*/pixels")
    with pixels.open("ab") as file:
        file.write(b"half a row")
    (tmp_path / "later.png").rename(photos / "b/4.png")
    assert_intact(load(photos))
    pixels.unlink()
    assert_intact(load(photos))


@pytest.mark.parametrize(
    ("sizes", "side", "shape"),
    [
        ([(30, 20)] * 2, None, (20, 30)),
        ([(30, 20), (20, 20)], None, (64, 64)),
        ([(200, 200)] * 2, None, (64, 64)),
        ([(30, 20)] * 2, 16, (16, 16)),
    ],
)
def test_the_size_is_the_datas_own_when_small_and_uniform(tmp_path, sizes, side, shape):
    for name, size in zip(("cat.0.png", "dog.0.png"), sizes, strict=True):
        picture(0, size).save(tmp_path / name)
    assert load(tmp_path, size=side).images.shape == (2, *shape, 3)
