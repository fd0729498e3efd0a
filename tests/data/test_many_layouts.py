"""One collection, however laid out, gives the same classes, splits and groups, or a refusal."""

import csv
import io
import json
import random
import shutil
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import pytest

from fitgap.data.groups import members
from fitgap.errors import FitgapError
from support import load_and_split, picture


class Shot(NamedTuple):
    number: int
    label: str
    split: str
    subject: str


SHOTS = [
    Shot(n, ("heron", "otter")[n // 2 % 2], "train" if n < 24 else "test", f"k{n // 2 + 10}")
    for n in range(32)
]
SPLIT_NAMES = [("train", "test"), ("Training", "Testing"), ("train_imgs", "test_imgs")]
SPLIT_NAMES += [("seg_train", "seg_test"), ("train_river", "test_river")]
# In the first four, only the folders say anything.
FOLDERS = ["{split}/{label}/{subject}", "{label}/{split}/{subject}", "{split}/{subject}/{label}"]
FOLDERS += ["part{part}/{split}/{label}/{subject}", "{split}/{label}", "{split}", "part{part}", ""]


@cache
def content(number):
    buffer = io.BytesIO()
    picture(number, (16, 16)).save(buffer, "PNG")
    return buffer.getvalue()


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def write_table(home, paths, draw):
    spell = draw.choice([str, lambda p: p.name, lambda p: p.stem, lambda p: f"/srv/app/{p}"])
    group, is_one_hot = draw.choice(["patient_id", "lesion_id", "Subject"]), draw.random() < 0.3
    rows = []
    for shot, path in zip(SHOTS, paths, strict=True):
        flags = {name: int(name == shot.label) for name in ("heron", "otter")}
        subject = draw.choice([shot.subject, shot.subject.upper(), f"{shot.subject}\u00a0"])
        row = {"file_name": spell(path), "split": shot.split, group: subject}
        rows.append(row | (flags if is_one_hot else {"label": shot.label}))
    draw.shuffle(rows)
    if draw.random() < 0.3:
        (home / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return home / "metadata.jsonl"
    with (home / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=draw.choice(",;\t"))
        writer.writeheader()
        writer.writerows(rows)
    return home / "metadata.csv"


def lay_out(root, draw):
    """Write the shots in a way that `draw` picks, and return what to give as --data."""
    home = root.joinpath(*draw.sample(["river", "data", "2024 export"], draw.randint(0, 2)))
    form, suffix = draw.choice(FOLDERS), draw.choice([".png", ".PNG", ".jpg", ""])
    split_names = dict(zip(("train", "test"), draw.choice(SPLIT_NAMES), strict=True))
    has_masks, paths = draw.random() < 0.3, []
    for shot in SHOTS:
        fields = shot._asdict() | {"split": split_names[shot.split], "part": shot.number // 4 % 2}
        path = home / form.format(**fields) / f"IMG_{shot.number}{suffix}"
        put(path, content(shot.number))
        if has_masks:
            put(path.with_name(f"IMG_{shot.number}_mask.png"), content(99))
        paths.append(path.relative_to(home))
    table = None
    if "subject" not in form or draw.random() < 0.3:
        table = write_table(home, paths, draw)
    elif draw.random() < 0.4:
        shutil.copytree(shutil.copytree(home, root.with_name("copy")), home / "again")
    if draw.random() < 0.4:
        put(root / "docs" / "banner.png", content(98))
    put(root / "README.txt", b"Herons and otters")
    kind = draw.choice(["folder", "zip", "gztar", "table"])
    if kind in ("zip", "gztar"):
        return shutil.make_archive(root, kind, root)
    return table if table and kind == "table" else root


def outcome(data):
    """Each image's class and split, and the groups, by content."""
    collection, splits = load_and_split(data, duplicates="exact")
    digests, classes = collection.digests, collection.classes
    placed = [
        (digests[image], classes[collection.labels[image]], role)
        for role, images in splits.by_role().items()
        for image in images
    ]
    return sorted(placed), {frozenset(digests[i] for i in g) for g in members(collection.groups)}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    root = tmp_path_factory.mktemp("plain")
    for shot in SHOTS:
        put(root / f"{shot.number}.png", content(shot.number))
    rows = [f"{shot.number}.png,{shot.label},{shot.split},{shot.subject}" for shot in SHOTS]
    (root / "plain.csv").write_text("\n".join(["path,label,split,group", *rows]))
    placed, groups = outcome(root / "plain.csv")
    assert (len(placed), len(groups)) == (32, 16)
    return placed, groups


@pytest.mark.parametrize("first_seed", [0, 20, 40])
def test_every_layout_gives_the_same_collection_and_few_are_refused(tmp_path, expected, first_seed):
    read = 0
    for seed in range(first_seed, first_seed + 20):
        data = lay_out(tmp_path / str(seed) / "set", random.Random(seed))
        with suppress(FitgapError):
            assert outcome(data) == expected, f"seed {seed}"
            read += 1
    assert read >= 19
