"""`--splits` finds each image again by its content."""

import shutil

import pytest
from PIL import Image

import fitgap
from support import load_and_split, numbered, write_pictures


@pytest.fixture
def home(tmp_path):
    write_pictures(tmp_path / "set", numbered("cat/c", "dog/d", count=20))
    fitgap.audit(tmp_path / "set", test_fraction=0.2, out=tmp_path / "first")
    return tmp_path


def roles(home, **options):
    """By digest."""
    collection, splits = load_and_split(home / "set", **options)
    return {collection.digests[at]: role for role, each in splits.by_role().items() for at in each}


def test_relabelled_and_renumbered_images_keep_their_splits(home):
    before, files = roles(home, test_fraction=0.2), sorted(home.glob("set/*/*"))
    contents = [file.read_bytes() for file in files]
    for file, content in zip(files, contents[5:] + contents[:5], strict=True):
        file.write_bytes(content)
    assert roles(home, splits=home / "first" / "splits.csv") == before


def test_without_its_digests_a_moved_file_is_known_by_its_name(home):
    before, alone = roles(home, test_fraction=0.2), home / "splits.csv"
    rows = (home / "first" / "splits.csv").read_text().splitlines()
    alone.write_text("\n".join(row.rpartition(",")[0] for row in rows))
    for file in sorted(home.glob("set/cat/*"))[::2]:
        file.rename(home / "set" / "dog" / file.name)
    assert roles(home, splits=alone) == before


def test_a_file_that_was_saved_in_another_format_keeps_its_split(home):
    collection, before = load_and_split(home / "set", test_fraction=0.2)
    for file in list(home.glob("set/cat/*")):
        Image.open(file).save(file.with_suffix(".jpg"))
        file.unlink()
    converted, after = load_and_split(home / "set", splits=home / "first" / "splits.csv")
    stems = [
        [c.paths[at][:-4] for at in s.test] for c, s in ((collection, before), (converted, after))
    ]
    assert stems[0] == stems[1] and not after.notes


def test_a_new_copy_of_a_test_image_is_neither_trained_on_nor_scored_twice(home):
    collection, before = load_and_split(home / "set", test_fraction=0.2)
    original = home / "set" / collection.paths[before.test[0]]
    shutil.copy(original, original.with_name("a copy.png"))
    _, after = load_and_split(home / "set", splits=home / "first" / "splits.csv")
    assert (len(after.train), len(after.test)) == (len(before.train), len(before.test))


def test_a_new_class_gets_its_share_of_dev_and_nothing_else_moves(home):
    before = roles(home, test_fraction=0.2)
    write_pictures(home / "set", numbered("fox/f", count=10), first_seed=100)
    after = roles(home, splits=home / "first" / "splits.csv")
    assert before.items() <= after.items()
    assert sorted(after[new] for new in after.keys() - before) == ["dev"] * 2 + ["train"] * 8
