"""What is kept together, and what is said where it cannot be."""

from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from fitgap.data.audit import straddling, take_audit
from fitgap.data.collection import Collection
from fitgap.data.groups import connect
from fitgap.data.relatives import Relatives, sharing
from fitgap.data.relatives.clues import guessed_relatives
from fitgap.data.source import Entry
from fitgap.data.splits import check_splits, make_splits
from fitgap.settings import DataSettings
from fitgap.study.folds import Dealing, plan_folds
from support import load, load_and_split, picture, write_pictures


@pytest.mark.parametrize(
    ("form", "families"),
    [
        ("{label}/clip{ten}/{n}.png", 10),
        ("train/{label}/{five}/{n}.png", 10),  # numbered afresh in each class
        ("{label}/ann{five}/{n}.png", 5),  # the same five subjects in each
        ("{label}/kind{two}/clip{ten}/{n}.png", 20),
        ("{label}/breed{four}/{n}.png", 40),
        ("{label}/v{two}/{twenty}.png", 40),
        ("p{five}/{label}/{n}.png", 5),
        ("patient{two}/{label}/{n}.png", 2),
        ("part{five}/{label}/{n}.png", 40),
        ("/srv/shots/visit{five}/{n}.png", 5),
        ("frames/{five}/{n}.png", 5),
        ("{label}s/{n}.png", 40),
        ("images_{five}/{n}.png", 40),
        ("{label}/{version}/{half}.png", 20),
        ("{label}/{five}_jpg.rf.{n:08x}.jpg", 10),
    ],
)
def test_what_paths_say(form, families):
    entries = []
    for n in range(40):
        label, half = ("cat", "dog")[n // 20], n // 2
        numbers = {"two": n % 2, "four": n % 4, "five": n % 5, "ten": n // 4, "twenty": half}
        path = form.format(n=n, label=label, half=half, version=("rgb", "gray")[n % 2], **numbers)
        entries.append(Entry(path, label, ""))
    pairs = (kind.pairs for kind in guessed_relatives(entries))
    assert len(set(connect(40, *pairs))) == families


def test_columns_relate_rows_unless_they_are_the_class_or_groups_is_none(tmp_path):
    write_pictures(tmp_path, [f"{n}.png" for n in range(20)])
    rows = [f"{n},{n // 10},{'Ll'[n % 2]}{n // 2},{n // 10},{n % 3}" for n in range(20)]
    (tmp_path / "t.csv").write_text(
        "\n".join(["id,label,lesion_id,species_id,annotator_id", *rows])
    )
    collection, splits = load_and_split(tmp_path / "t.csv")
    (kind,) = take_audit(collection, splits).relatives
    assert (kind.reason, kind.images, kind.groups) == ("share their lesion_id", 20, 10)
    assert set(collection.groups[splits.dev]).isdisjoint(collection.groups[splits.train])
    assert len(set(load(tmp_path / "t.csv", groups="none").groups)) == 20
    assert len(set(load(tmp_path, groups="none", group_column="lesion_id").groups)) == 10


def test_a_guess_leaves_the_users_splits_whole_and_the_score_says_so(tmp_path):
    paths = [f"{s}/{c}/{c}_clip{n}/0.png" for s in ("train", "val") for c in "ab" for n in range(5)]
    collection, splits = load_and_split(write_pictures(tmp_path, paths))
    assert (len(splits.train), len(splits.dev), splits.leaks) == (10, 10, [])
    (caveat,) = take_audit(collection, splits).caveats()
    assert "10 of the 10 dev images" in caveat and "own splits separate them" in caveat


def test_folders_that_are_kept_together_make_a_score_for_unseen_ones(tmp_path):
    paths = [f"{c}/{c}_breed{n // 2}/{n}.png" for c in "ab" for n in range(10)]
    (caveat,) = take_audit(*load_and_split(write_pictures(tmp_path, paths))).caveats()
    assert "unseen folders" in caveat and "--groups none" in caveat


@pytest.mark.parametrize("folders", [[""], ["train", "train", "test"]])
@pytest.mark.parametrize("groups", ["auto", "none"])
def test_a_fixed_cameras_shots_all_take_part(tmp_path, folders, groups):
    random = np.random.default_rng(0)
    for n in range(24):
        shot = np.asarray(picture(0, (96, 96))) + random.normal(0, 2, (96, 96, 3))
        image = Image.fromarray(shot.clip(0, 255).astype(np.uint8))
        if n % 2:
            ImageDraw.Draw(image).line((30 + n, 40, 36 + n, 42), fill="black")
        folder = tmp_path / folders[n % len(folders)] / ("sound", "scratched")[n % 2]
        folder.mkdir(parents=True, exist_ok=True)
        image.save(folder / f"{n}.png")
    audit = take_audit(*load_and_split(tmp_path, groups=groups))
    assert sum(map(sum, audit.splits.values())) == 24 and not audit.label_conflicts
    assert any("fixed camera" in caveat for caveat in audit.caveats()) == (groups == "auto")


def collection_of(labels, relatives):
    names = [str(number) for number in range(len(labels))]
    unused = dict.fromkeys(field.name for field in fields(Collection))
    return replace(
        Collection(**unused),
        classes=tuple("abc"),
        paths=names,
        labels=labels,
        digests=names,
        given_splits=[""] * len(labels),
        relatives=relatives,
    )


@given(st.integers(1, 30), st.integers(1, 30), st.booleans(), st.integers(0, 99))
def test_no_guess_causes_a_refusal_and_whatever_straddles_is_said(first, second, pure, seed):
    labels, random = np.repeat([0, 1, 2], [30, 20, 10]), np.random.default_rng(seed)
    keys = [1 + random.integers(0, n, 60) + 100 * labels * pure for n in (first, 10 * second)]
    kinds = [Relatives(f"kind {n}", sharing(found.tolist())) for n, found in enumerate(keys)]
    collection = collection_of(labels, kinds)
    settings = DataSettings(test_fraction=0.2, seed=seed)
    splits = make_splits(collection, settings)
    check_splits(collection, splits)
    assert splits.test.tolist() == make_splits(collection, settings, pool_dev=True).test.tolist()
    assert len(splits.unsealed) + len(splits.test) == 60
    folds = plan_folds(Dealing(0, 3, 1), collection, splits.unsealed)
    for sides in ([(splits.train, splits.dev)], [(fold.train[1], fold.scored) for fold in folds]):
        parted = [any(set(key[a]) & set(key[b]) for a, b in sides) for key in keys]
        said = " ".join(straddling(collection, "dev", sides))
        assert [kind.reason in said for kind in kinds] == parted


def test_a_guess_gives_way_only_in_the_class_that_cannot_spare_it():
    labels = np.repeat([0, 1, 2], 20)
    videos = np.where(labels == 0, 99, np.arange(60) // 4)
    collection = collection_of(labels, [Relatives("share a video", sharing(videos.tolist()))])
    splits = make_splits(collection, DataSettings())
    folds = plan_folds(Dealing(0, 5, 2), collection, splits.unsealed)
    for trained, scored in [(splits.train, splits.dev), *((f.train[1], f.scored) for f in folds)]:
        assert set(videos[trained]) & set(videos[scored]) == {99}
