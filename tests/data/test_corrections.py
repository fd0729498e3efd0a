import codecs

import numpy as np
import pytest

from fitgap.data.corrections import Correction, read_corrections
from fitgap.errors import FitgapError
from support import labels_by_path, load, load_and_split, numbered, write_pictures

PATHS = numbered("cat/", "dog/", "été/", count=12)


@pytest.fixture
def photos(tmp_path):
    return write_pictures(tmp_path / "photos", PATHS)


def written(folder, *lines, header="path,label,action,original_label,digest"):
    (file := folder.parent / "corrections.csv").write_text("\n".join([header, *lines]), "utf-8")
    return file


def test_they_follow_content_through_renaming_and_copying_and_change_no_file(photos):
    data = load(photos)
    digest = dict(zip(data.paths, data.digests, strict=True))
    file = written(
        photos,
        f"cat/0.png,dog,relabel,cat,{digest['cat/0.png']}",
        f"cat/1.png,,drop,cat,{digest['cat/1.png']}",
        f"cat/2.png,dog,relabel,cat,{digest['cat/2.png']}",
        f"cat/3.png,cat,keep,cat,{digest['cat/3.png']}",
    )
    (photos / "cat/0.png").rename(photos / "cat/renamed.png")
    (photos / "cat/copy.png").write_bytes((photos / "cat/1.png").read_bytes())
    write_pictures(photos, ["cat/2.png"], first_seed=99)  # another picture, under the same name
    (photos / "cat/3.png").rename(photos / "dog/moved.png")
    before = {path: path.read_bytes() for path in photos.rglob("*.png")}

    data, splits = load_and_split(photos, corrections=file)
    labels = labels_by_path(data)
    assert [labels[p] for p in ("cat/renamed.png", "cat/2.png", "dog/moved.png")] == [
        "dog",
        "cat",
        "dog",
    ]
    assert set(data.paths) - {data.paths[at] for at in splits.unsealed} == {
        "cat/1.png",
        "cat/copy.png",
    }
    assert "1 relabelled and 2 dropped" in data.notes[-1] and "cat/2.png" in data.notes[-1]
    assert before == {path: path.read_bytes() for path in photos.rglob("*.png")}


def test_dropping_a_misfiled_copy_spares_the_original(photos):
    (photos / "dog/copy.png").write_bytes((photos / "cat/0.png").read_bytes())
    digest = load(photos).digests[0]
    file = written(photos, f"dog/copy.png,,drop,dog,{digest}")
    data = load(photos, corrections=file)
    assert np.array(data.paths)[~data.is_kept].tolist() == ["dog/copy.png"]
    assert not data.duplicates


@pytest.mark.parametrize("seed", range(4))
def test_they_move_no_image_from_one_split_to_another(photos, seed):
    chosen = np.random.default_rng(seed).permutation(PATHS)[:12]
    file = written(photos, *(f"{p},dog" for p in chosen[:8]), *(f"{p},,drop" for p in chosen[8:]))
    _, plain = load_and_split(photos, test_fraction=0.25)
    _, corrected = load_and_split(photos, test_fraction=0.25, corrections=file)
    for role, images in plain.by_role().items():
        assert np.array_equal(corrected.with_dropped(role), images)
    assert sum(map(len, corrected.by_role().values())) == len(PATHS) - 4


def test_paths_may_be_written_from_anywhere_and_a_class_may_be_emptied(photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    starts = ["./", "photos/", f"{photos}/"] * 4
    lines = (f"{start}{path},drop" for start, path in zip(starts, PATHS[24:], strict=True))
    data, splits = load_and_split(photos, corrections=written(photos, *lines, header="file,action"))
    assert len(splits.unsealed) == 24 and "No image is left in été" in data.notes[-1]


def test_against_the_rest_any_class_can_be_named(photos):
    file = written(photos, "cat/0.png,dog", "cat/1.png,non-cat", "dog/0.png,Cat")
    labels = labels_by_path(load(photos, corrections=file, positive="cat"))
    assert [labels[p] for p in ("cat/0.png", "cat/1.png", "dog/0.png")] == [
        "non-cat",
        "non-cat",
        "cat",
    ]


@pytest.mark.parametrize(
    "content",
    [
        "path,label\nété/0.png,été\n".encode(),
        codecs.BOM_UTF8 + "Label;File name\r\n été ;été\\0.png\r\n;\r\n".encode(),
        "path\tlabel\taction\nété/0.png\tété\tRelabel".encode("utf-16"),
        "path,label,note\nété/0.png,été,vu\nété/0.png,été,revu\n".encode("cp1252"),
    ],
)
def test_a_file_as_a_spreadsheet_saves_it_reads_the_same(tmp_path, content):
    (file := tmp_path / "corrections.csv").write_bytes(content)
    assert read_corrections(file) == [Correction("été/0.png", "été", "relabel", "", "")]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["cat/0.png,dgo"], "as dgo, which is not a class"),
        (["cat/0.png,dog,delete"], "line 2: the action must be"),
        (["cat/0.png"], "has no label"),
        (["cat/0.png,dog,keep,cat"], "should be relabel"),
        (["cat/0.png,dog", "cat/0.png,,drop"], "line 3: an earlier line"),
        (["elsewhere/0.png,dog"], "none of the images"),
        (["cat/0.png,dog,keep"], "should be relabel"),
        ([f"{path},dog" for path in PATHS], "fewer than two classes"),
    ],
)
def test_a_fault_is_named(photos, lines, cause):
    with pytest.raises(FitgapError, match=cause):
        load_and_split(photos, corrections=written(photos, *lines))


def test_suspects_are_not_taken_for_corrections(photos):
    file = written(photos, "cat/0.png,cat,dog,0.9", header="path,label,suggested,confidence")
    with pytest.raises(FitgapError, match="list of suspects"):
        load(photos, corrections=file)
