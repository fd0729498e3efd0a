"""Tables beside folders, other programs' exports, and paths that were written elsewhere."""

import json
import re
import shlex
import shutil

import pytest

from fitgap.data.sources import open_source
from fitgap.errors import FitgapError
from fitgap.settings import DataSettings
from support import labels_by_path, load, numbered, write_pictures

NAMES = [f"x{number}.png" for number in range(8)]
LABELS = ["elm", "oak"] * 4


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in rows))
    return path


def labels(collection):
    """In the order of the files' own names."""
    found = labels_by_path(collection)
    return [found[path] for path in sorted(found, key=lambda path: re.findall(r"x\d", path)[-1])]


def advice(data, option, **options):
    """The values that a refusal offers for an option."""
    with pytest.raises(FitgapError) as refusal:
        load(data, **options)
    found = re.findall(rf"{option} ('[^']*'|\S+)", str(refusal.value))
    return [shlex.split(value)[0] for value in found]


@pytest.fixture
def parts(tmp_path):
    return write_pictures(tmp_path / "set", [f"part_{n // 4}/{x}" for n, x in enumerate(NAMES)])


@pytest.mark.parametrize("given", ["folder", "zip", "table"])
def test_the_label_column_that_is_advised_finds_images_in_every_part(parts, given):
    rows = [(name[:-4], label) for name, label in zip(NAMES, LABELS, strict=True)]
    table = write(parts / "meta.csv", ("image_id", "tree kind"), *rows)
    data = {"folder": parts, "zip": shutil.make_archive(parts, "zip", parts), "table": table}[given]
    (column,) = advice(data, "--label-column")
    assert labels(load(data, label_column=column)) == LABELS


@pytest.mark.parametrize(
    "form",
    [
        "{name}",
        "part_{part}/{name}",
        "/srv/project/part_{part}/{name}",
        "C:\\Users\\me\\shots\\{name}",
        "https://example.org/a%20b/{name}?signature=1",
        "/data/local-files/?d=set/part_{part}/{name}",
        "/data/upload/3/0a1b2c3d-{name}",
    ],
)
def test_paths_that_were_written_elsewhere_are_found(parts, form):
    rows = [(form.format(name=x, part=n // 4), LABELS[n]) for n, x in enumerate(NAMES)]
    table = write(parts / "labels.csv", ("image", "label"), *rows)
    for data in (table, parts):
        assert labels(load(data)) == LABELS
        assert sorted(load(data).digests) == sorted(load(parts, labels_from="1").digests)


def test_a_name_that_fits_two_files_is_never_settled_by_luck(tmp_path):
    write_pictures(tmp_path, [f"{folder}/{name}" for folder in ("new", "old") for name in NAMES])
    table = write(tmp_path / "t.csv", ("path", "label"), *zip(NAMES, LABELS, strict=True))
    for data in (table, tmp_path):
        options = {"labels_from": "t.csv"} if data.is_dir() else {}
        (named,), (root,) = (advice(data, x, **options) for x in ("--data", "--image-root"))
        assert labels(load(named, image_root=root)) == LABELS
    for name in NAMES[1:]:
        (tmp_path / "old" / name).unlink()
    (skipped,) = load(table).skipped
    assert skipped.reason == "it fits new/x0.png, old/x0.png"


def test_a_missing_file_is_not_taken_from_another_class(tmp_path):
    write_pictures(tmp_path, ["a/1.png", "b/1.png", "b/2.png", "b/3.png"])
    rows = [("a/1.png", "a"), ("a/2.png", "a"), ("gone/1.png", "a"), ("b/1.png", "b")]
    collection = load(write(tmp_path / "t.csv", ("path", "label"), *rows))
    assert [file.path for file in collection.skipped] == ["a/2.png", "gone/1.png"]
    assert [file.path for file in collection.left_out] == ["2.png", "3.png"]


def test_a_table_that_contradicts_the_folders_is_set_beside_them(tmp_path):
    write_pictures(tmp_path, [f"{('ann', 'bob')[n // 4]}/{name}" for n, name in enumerate(NAMES)])
    write(tmp_path / "t.csv", ("file", "class"), *zip(NAMES, LABELS, strict=True))
    found = [load(tmp_path, labels_from=x).classes for x in advice(tmp_path, "--labels-from")]
    assert found == [("ann", "bob"), ("elm", "oak")]


def test_tables_that_do_not_give_the_classes_are_named(tmp_path):
    write_pictures(tmp_path, [f"{label}/{x}" for label, x in zip(LABELS, NAMES, strict=True)])
    write(tmp_path / "boxes.csv", ("file", "x", "y"), *((x, 1, n) for n, x in enumerate(NAMES)))
    write(tmp_path / "answers.csv", ("path", "label", "confidence"), *((x, 1, 1) for x in NAMES))
    write(tmp_path / "torn.csv", ("path", "label"), (NAMES[0], "a", "b"))
    write(tmp_path / "list.txt", *([f"{name} 1"] for name in NAMES))
    (tmp_path / "elm" / "book.xlsx").touch()
    collection = load(tmp_path)
    assert any(note.startswith("Not read: elm/book.xlsx, list.txt.") for note in collection.notes)
    assert labels(collection) == LABELS
    assert all(
        name in " ".join(collection.notes) for name in ("boxes", "answers", "torn.csv, line")
    )


@pytest.mark.parametrize(
    ("name", "header", "folders", "cells"),
    [
        ("objects.csv", ("file", "class", "xmin"), ("stoat", "vole"), ("head", "tail")),
        ("credits.csv", ("file", "category", "year"), ("cat", "dog"), ("by", "cc0")),
        ("predictions.csv", ("file", "label", "score"), ("cat", "dog"), ("cat", "dog")),
    ],
)
def test_a_table_of_something_else_leaves_class_folders_be(tmp_path, name, header, folders, cells):
    write_pictures(tmp_path, [f"{folders[n // 4]}/{x}" for n, x in enumerate(NAMES)])
    write(tmp_path / name, header, *((x, cells[n % 2], n) for n, x in enumerate(NAMES)))
    collection = load(tmp_path)
    assert labels(collection) == [folders[0]] * 4 + [folders[1]] * 4
    assert name in " ".join(collection.notes)


@pytest.mark.parametrize("column", ["label", "ClassId"])
def test_the_advice_beside_class_folders_takes_every_table(tmp_path, column):
    write_pictures(tmp_path, [f"{label}/{x}" for label, x in zip(LABELS, NAMES, strict=True)])
    rows = [(name, number % 2) for number, name in enumerate(NAMES)]
    write(tmp_path / "train.csv", ("file", column), *rows[:4])
    write(tmp_path / "val.csv", ("file", column), *rows[4:])
    ((option, value),) = re.findall(r"--(label\S+) (\S+)", " ".join(load(tmp_path).notes))
    assert labels(load(tmp_path, **{option.replace("-", "_"): value})) == ["0", "1"] * 4


@pytest.mark.parametrize("options", [{}, {"label_column": "label", "group_column": "lesion_id"}])
def test_a_table_without_labels_adds_its_relatives_to_one_with_them(parts, options):
    write(parts / "truth.csv", ("image", "label"), *zip(NAMES, LABELS, strict=True))
    write(parts / "more.csv", ("image", "lesion_id"), *zip(NAMES, "ababcdcd", strict=True))
    with open_source(DataSettings(data=str(parts), **options), True) as source:
        found = [entry.group or dict(entry.tags)["lesion_id"] for entry in source.entries]
    assert found == list("ababcdcd")


@pytest.mark.parametrize(
    ("cells", "splits"), [(("train", "val"), {"train", "val"}), (("a", "b"), {""})]
)
def test_a_table_without_labels_adds_only_real_splits(parts, cells, splits):
    write(parts / "truth.csv", ("image", "label"), *zip(NAMES, LABELS, strict=True))
    write(parts / "more.csv", ("image", "set"), *((x, cells[n // 4]) for n, x in enumerate(NAMES)))
    assert set(load(parts).given_splits) == splits


def test_tables_named_for_splits_give_them_and_must_agree(parts):
    rows = list(zip(NAMES, LABELS, strict=True))
    write(parts / "train.csv", ("id", "label"), *rows[:6])
    write(parts / "val.csv", ("id", "label"), *rows[6:])
    write(parts / "sample_submission.csv", ("id", "label"), (NAMES[0], "ash"))
    assert load(parts).given_splits == ["train"] * 6 + ["val"] * 2
    write(parts / "old labels.csv", ("id", "label"), (NAMES[0], "ash"))
    (table,) = advice(parts, "--labels-from")
    assert labels(load(parts, labels_from=table)) == LABELS[:6]


def test_roboflows_one_hot_tables(tmp_path):
    for split, marks in (("train", ["1,0,0", "0,1,0", "1,1,0", "0,0,1"]), ("valid", ["0,1,0"])):
        names = [f"{split}{n}_jpg.rf.{n:08x}.png" for n in range(len(marks))]
        write_pictures(tmp_path / split, names, first_seed=len(marks) * 10)
        header = ("filename", " raw", " target", " Unlabeled")
        write(tmp_path / split / "_classes.csv", header, *zip(names, marks, strict=True))
    collection = load(tmp_path)
    assert list(labels_by_path(collection).values()) == ["raw", "target", "raw + target", "target"]
    assert collection.given_splits == ["train", "train", "train", "valid"]


def test_one_hot_columns_are_told_from_other_flags(parts):
    rows = [(name, float(n % 2 == 0), float(n % 2), 30 + n) for n, name in enumerate(NAMES)]
    assert labels(load(write(parts / "t.csv", ("image", "elm", "oak", "age"), *rows))) == LABELS
    table = write(parts / "t.csv", ("image", "elm", "oak", "age"), *rows * 2, ("x0", "1O", 0, 3))
    with pytest.raises(FitgapError, match="line 18: the one-hot column elm holds '1O'"):
        load(table)
    rows = [(name, n % 2, n // 4) for n, name in enumerate(NAMES)]
    table = write(parts / "t.csv", ("image", "smoker", "male"), *rows)
    assert advice(table, "--label-column") == ["smoker", "male"]


def task(name, label):
    answer = {"result": [{"from_name": "tree", "value": {"choices": [label]}}]}
    cancelled = {"result": [{"value": {"choices": ["ash"]}}], "was_cancelled": True}
    return {
        "id": 1,
        "data": {"image": f"/data/upload/1/{name}"},
        "annotations": [cancelled, answer],
    }


@pytest.mark.parametrize(
    ("file", "record"),
    [
        ("metadata.jsonl", lambda name, label: {"file_name": name, "label": label}),
        ("min.json", lambda name, label: {"id": 1, "image": name, "choice": label}),
        ("export.json", task),
    ],
)
def test_json_exports(parts, file, record):
    records = list(map(record, NAMES, LABELS))
    lines = map(json.dumps, records) if file.endswith("l") else [json.dumps(records)]
    (parts / file).write_text("\n".join(lines))
    assert labels(load(parts)) == labels(load(parts / file)) == LABELS
    (parts / file).write_text('[{"image": ')
    with pytest.raises(FitgapError, match="not a list of JSON records"):
        load(parts / file)


@pytest.mark.parametrize(
    ("cells", "classes", "several"),
    [
        (["rust", "scab", "rust scab"], ["rust", "rust scab", "scab"], "'rust scab'"),
        (["['rust']", "\"['scab', 'rust']\"", "[]"], ["rust", "rust + scab"], "'rust + scab'"),
        (["a|b", "c"], ["a|b", "c"], "'a|b'"),
        (["red fox", "red deer", "fox"], ["fox", "red deer", "red fox"], None),
        (["red fox", "Red\u00a0 fox", "red fox\u200b", "None"], ["None", "red fox"], None),
        (["a", "b", "?", "<NA>", "-", "NaN"], ["a", "b"], None),
        (["+", "-", "?"], ["+", "-", "?"], None),
    ],
)
def test_untidy_and_several_labels(tmp_path, cells, classes, several):
    names = numbered("", count=len(cells))
    write_pictures(tmp_path, names)
    collection = load(write(tmp_path / "t.csv", ("id", "label"), *zip(names, cells, strict=True)))
    assert list(collection.classes) == classes
    said = [note.split(": ")[1].split(". ")[0] for note in collection.notes if "Several" in note]
    assert said == ([several] if several else [])


def test_a_row_with_no_path_does_not_hide_a_table_that_agrees_with_the_file_names(tmp_path):
    names = numbered("cat.", "dog.", count=3)
    write_pictures(tmp_path, names)
    write(tmp_path / "t.csv", ("path", "kind"), *((name, name[0]) for name in names), ("", "d"))
    assert load(tmp_path).classes == ("cat", "dog")
