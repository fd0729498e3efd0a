import io
import os
import shutil
import struct
import sys
import tarfile
import zipfile
import zlib
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitgap.data.source import Skipped, split_role
from fitgap.data.sources import containers
from fitgap.data.sources.containers import File
from fitgap.data.sources.folder_source import label_files
from fitgap.data.sources.loose import open_loose
from fitgap.errors import FitgapError
from fitgap.settings import DataSettings
from support import labels_by_path, load, load_and_split, numbered, picture, write_pictures


def found_in(paths, tmp_path):
    files = [File(tuple(path.split("/")), "", bytes) for path in paths]
    source = label_files(tmp_path, files, DataSettings())
    return {f"{split_role(entry.split) or ''}:{entry.label}" for entry in source.entries}


@pytest.mark.parametrize(
    ("prefixes", "expected"),
    [
        ("cat/ dog/", ":cat :dog"),
        ("a/b/cat/ a/b/dog/", ":cat :dog"),
        ("cat/x/ cat/y/ dog/", ":cat :dog"),
        ("Training/a/ Training/b/ VAL/a/ Test/b/", "train:a train:b dev:a test:b"),
        (
            "seg_train/seg_train/a/ seg_train/seg_train/b/ seg_test/seg_test/a/",
            "train:a train:b test:a",
        ),
        ("a/train/ a/test/ b/train/ b/test/", "train:a train:b test:a test:b"),
        ("cat. dog.", ":cat :dog"),
        ("great_dane_ pug-", ":great_dane :pug"),
        ("train/cat. train/dog. test1/", "train:cat train:dog"),
        ("train/cat. train/dog. test/cat.", "train:cat train:dog test:cat"),
        ("train/a/ train/b/ test/", "train:a train:b"),
        ("train/a/ train/b/ test/IMG_", "train:a train:b"),
        ("train/a/ train/b/ test/unknown/", "train:a train:b"),
        ("cat/ dog/ test/", ":cat :dog"),
        ("bus/ car/ train/", ":bus :car :train"),
        ("train/bus/ train/train/ val/bus/ val/train/", "train:bus train:train dev:bus dev:train"),
        ("class1_ class2_ n0123-", ":class1 :class2 :n0123"),
        ("cat dog", ":cat :dog"),
        ("valid/day1/ valid/day2/ invalid/day1/", ":valid :invalid"),
        ("valid/ invalid/ unsure/", ":valid :invalid :unsure"),
        ("bus/ car/ train/steam/ train/diesel/", ":bus :car :train"),
        ("images/a/ images/b/ masks/a/ masks/b/", ":a :b"),
        ("a/train/ a/test/ b/train/ b/test/ b/thumbs/", "train:a train:b test:a test:b :b"),
        ("control/ test/", ":control :test"),
        ("bullet_train/ crash_test/ bus/", ":bullet_train :crash_test :bus"),
    ],
)
def test_layouts(prefixes, expected, tmp_path):
    assert found_in(numbered(*prefixes.split()), tmp_path) == set(expected.split())


class_names = st.text("abcxyzé猫 _", min_size=1, max_size=6)


@given(
    st.sets(class_names, min_size=2, max_size=4),
    st.lists(class_names, max_size=2),
    st.sampled_from(["train", "Training", "TRAIN"]),
    st.sampled_from(["val", "Valid", "validation", "dev"]),
)
def test_any_classes_are_found_under_any_wrappers(classes, wrappers, train, dev):
    folders = ["/".join([*wrappers, split, name, ""]) for split in (train, dev) for name in classes]
    expected = {f"{role}:{name}" for role in ("train", "dev") for name in classes}
    assert found_in(numbered(*folders), Path()) == expected


@pytest.fixture
def messy(tmp_path):
    root = write_pictures(tmp_path / "in" / "photos", numbered("café/", "猫/"))
    junk = ["__MACOSX/x/1.png", "café/._0.png", ".ipynb_checkpoints/1.png", "猫/Thumbs.db"]
    write_pictures(root, [*junk, "猫/no extension", "café/really a png.JPG"], first_seed=50)
    (root / "README").write_text("hello")
    (root / "猫" / "0.txt").write_text("a box")
    (root / "猫" / "broken.jpg").write_bytes(b"<html>")
    return root


@pytest.mark.parametrize("kind", [None, "zip", "tar", "gztar"])
def test_a_messy_folder_and_its_archives_read_alike(messy, kind):
    data = shutil.make_archive(messy.parent.parent / "set", kind, messy.parent) if kind else messy
    collection, splits = load_and_split(data)
    assert Counter(labels_by_path(collection).values()) == {"café": 6, "猫": 6}
    assert [(f.path.split("/")[-1], f.reason) for f in collection.skipped] == [
        ("broken.jpg", "not an image")
    ]
    from_folder, folder_splits = load_and_split(messy)
    assert (collection.images[splits.dev] == from_folder.images[folder_splits.dev]).all()


def test_a_zip_from_macos_keeps_its_names(messy, tmp_path):
    stored = bytearray(Path(shutil.make_archive(tmp_path / "a", "zip", messy)).read_bytes())
    for signature, offset in ((b"PK\x03\x04", 7), (b"PK\x01\x02", 9)):
        at = -1
        while (at := stored.find(signature, at + 1)) >= 0:
            stored[at + offset] &= ~0x08  # clear the "names are UTF-8" flag
    (tmp_path / "mac.zip").write_bytes(stored)
    collection = load(tmp_path / "mac.zip")
    assert (collection.classes, len(collection.paths)) == (("café", "猫"), 12)


def test_links_odd_names_and_earlier_results_do_no_harm(tmp_path):
    write_pictures(tmp_path, [*numbered("a/", "b/"), os.fsdecode(b"a/\xff.png"), "runs/1/plot.png"])
    for name in ("settings.json", "audit.json", "splits.csv"):
        (tmp_path / "runs" / "1" / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    (tmp_path / "b" / "dangling.png").symlink_to("nowhere")
    collection = load(tmp_path)
    assert (collection.classes, len(collection.paths)) == (("a", "b"), 11)
    assert [file.path for file in collection.skipped] == ["b/dangling.png"]


def test_a_class_spelt_in_two_cases_is_one_class(tmp_path):
    write_pictures(tmp_path, numbered("train/Cat/", "train/dog/", "val/cat/", "val/dog/"))
    assert load(tmp_path).classes == ("Cat", "dog")


def test_positive_is_the_second_class_whatever_the_alphabet_says(tmp_path):
    write_pictures(tmp_path, numbered("cat/", "dog/", "ant/"))
    collection = load(tmp_path, positive="cat")
    assert collection.classes == ("non-cat", "cat")
    assert collection.labels.tolist() == [0] * 5 + [1] * 5 + [0] * 5
    with pytest.raises(FitgapError, match="ant, cat, dog"):
        load(tmp_path, positive="cow")


def test_positive_does_not_hide_a_misspelt_class(tmp_path):
    write_pictures(tmp_path, numbered("train/cat/", "train/dog/", "test/cats/", "test/dog/"))
    with pytest.raises(FitgapError, match="Class cats has no training images"):
        load_and_split(tmp_path, positive="cat")


def test_a_tar_that_breaks_off_at_a_header_is_not_taken_for_whole(messy, tmp_path):
    path = Path(shutil.make_archive(tmp_path / "set", "tar", messy))
    with tarfile.open(path) as archive:
        header, whole = archive.getmembers()[-2].offset, path.read_bytes()
    for damaged in (
        whole[:header],
        whole[: header + 99],
        whole[:header] + b"?" + whole[header + 1 :],
    ):
        path.write_bytes(damaged)
        with pytest.raises(FitgapError, match="damaged or incomplete"):
            load(path)


def test_many_broken_files_stop_a_run(messy):
    for number in range(4):
        (messy / "café" / f"bad{number}.png").touch()
    with pytest.raises(FitgapError, match="5 of the 17 files"):
        load_and_split(messy)


def test_an_archive_writes_nothing_outside(tmp_path):
    buffer = io.BytesIO()
    picture(0).save(buffer, "PNG")
    (tmp_path / "in").mkdir()
    with zipfile.ZipFile(tmp_path / "in" / "set.zip", "w") as archive:
        for name in ("a/1.png", "b/1.png", "../escaped.png", "a/../../escaped.png"):
            archive.writestr(name, buffer.getvalue())
    assert load(tmp_path / "in" / "set.zip").paths == ["a/1.png", "b/1.png"]
    assert not list(tmp_path.rglob("escaped.png"))


def test_archives_past_a_limit_or_cut_short_are_refused(messy, tmp_path, monkeypatch):
    claim = tarfile.TarInfo("a/huge.png")
    claim.size = 5 * 10**9
    (tmp_path / "bomb.tar").write_bytes(claim.tobuf() + bytes(1024))
    with pytest.raises(FitgapError, match="bytes in one file"):
        load(tmp_path / "bomb.tar")
    for kind in ("zip", "gztar"):
        path = Path(shutil.make_archive(tmp_path / "set", kind, messy))
        with monkeypatch.context() as patch, pytest.raises(FitgapError, match="3 entries"):
            patch.setattr(containers, "MAX_ENTRIES", 3)
            load(path)
        path.write_bytes(path.read_bytes()[:9000])
        with pytest.raises(FitgapError, match="damaged or incomplete"):
            load(path)


def test_a_zip_may_give_its_names_in_an_extra_field(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for number, (plain, name) in enumerate([("a/1.png", "кот/1.png"), ("b/1.png", "犬/1.png")]):
            member, content = zipfile.ZipInfo(plain), io.BytesIO()
            field = struct.pack("<BL", 1, zlib.crc32(plain.encode())) + name.encode()
            member.extra = struct.pack("<HH", 0x7075, len(field)) + field
            picture(number).save(content, "PNG")
            archive.writestr(member, content.getvalue())
    expected = ("кот", "犬") if sys.version_info >= (3, 12) else ("a", "b")
    assert load(tmp_path / "set.zip").classes == expected


def test_the_reason_for_skipping_an_empty_folder_repeats_no_name_or_full_stop(tmp_path):
    with ExitStack() as resources:
        (source,) = open_loose([str(tmp_path)], DataSettings(), None, resources)
    assert source.skipped == [Skipped(tmp_path.as_posix(), "it holds no images")]
