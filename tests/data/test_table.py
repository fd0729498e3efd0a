import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitgap.data.spreadsheet import parse_csv
from fitgap.errors import FitgapError
from fitgap.files import write_csv
from support import labels_by_path, load, load_and_split, numbered, write_pictures

PATHS = numbered("img/été", count=8)
LABELS = dict(zip(PATHS, ["bébé", "dog"] * 4, strict=True))
CLEAN = "path,label\n" + "".join(f"{path},{label}\n" for path, label in LABELS.items())


@pytest.fixture
def table(tmp_path):
    write_pictures(tmp_path, PATHS)

    def write(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return tmp_path / "labels.csv"

    return write


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("sep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace("path,label", "File Name,CLASS").replace(",", " , "), "utf-8"),
        ("My photos, 2024\n\n" + CLEAN.replace("\n", "\n,\n\n"), "utf-8"),
        (CLEAN.replace("/", "\\").replace("\nimg", "\n.\\img"), "utf-8"),
        (CLEAN.replace("\n", ",,\n"), "utf-8"),
    ],
)
def test_a_table_as_people_save_it(table, text, encoding):
    assert labels_by_path(load(table(text, encoding))) == LABELS


def test_ids_other_columns_and_another_folder(table, tmp_path):
    text = CLEAN.replace("path,label", "shot,breed").replace("img/", "").replace(".png", "")
    options = {"path_column": "shot", "label_column": "Breed", "image_root": tmp_path / "img"}
    assert list(labels_by_path(load(table(text), **options)).values()) == list(LABELS.values())


def test_splits_and_groups_are_kept(table):
    rows = [f"{p},{LABELS[p]},{'Test' if i > 5 else 'train'},{i // 2}" for i, p in enumerate(PATHS)]
    collection, splits = load_and_split(table("\n".join(["path,label,split,Patient ID", *rows])))
    assert splits.test.tolist() == [6, 7]
    assert len(splits.dev) == 2 and len(set(collection.groups[splits.dev])) == 1


def test_a_validation_flag_is_a_split_and_unread_columns_are_named(table):
    rows = [f"{path},{LABELS[path]},{number > 5},x" for number, path in enumerate(PATHS)]
    collection, splits = load_and_split(table("\n".join(["path,label,is_valid,ward", *rows])))
    assert splits.dev.tolist() == [6, 7]
    assert "Not read: ward" in collection.notes[0]


def test_odd_rows_are_reported(table):
    collection = load(table(f"{CLEAN}gone.png,dog\nlater.png,\nsoon.png,NA\n{PATHS[0]},dog\n"))
    assert [file.path for file in collection.skipped] == ["gone.png"]
    assert "2 images in labels.csv have no label" in collection.notes[0]
    assert len(collection.label_conflicts) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("label", "breed"), "--label-column"),
        (CLEAN.replace("img/", "elsewhere_"), "--image-root"),
        (CLEAN.replace("dog", "dog, big"), "line 3: more cells"),
        (CLEAN + ",dog\n", "line 10"),
        (CLEAN.replace("dog", '"dog', 1), "line 3: a quote is never closed"),
        (CLEAN.replace("label", "label,group,patient_no"), "--group-column"),
        ("", "no header row"),
    ],
)
def test_a_bad_table_says_why(table, text, message):
    with pytest.raises(FitgapError, match=message):
        load(table(text))


cells = st.text("=+-@'\",;é\n1a", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@given(rows=st.lists(st.tuples(cells, cells), min_size=1, max_size=5))
def test_written_text_is_no_formula_and_reads_back_whole(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_csv(path, ("path", "label"), rows)
    for row in csv.reader(io.StringIO(path.read_text())):
        assert all(cell[0] not in "=+-@" or cell[1:].isdigit() for cell in row)
    sheet = parse_csv(path.name, path.read_bytes(), {})
    assert [tuple(row) for _, row in sheet.rows] == rows
