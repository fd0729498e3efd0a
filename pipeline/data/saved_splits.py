"""Reads a splits.csv, and finds its images again after they were renamed or relabelled."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.naming import stem_and_suffix
from fitgap.data.source import split_role
from fitgap.data.spreadsheet import parse_csv, read_table
from fitgap.errors import FitgapError, some
from fitgap.files import read_json, unguard_cell

Key = Callable[[str, str | None], Hashable]  # of an image's path and digest


def read_splits(path: Path) -> dict[str, str]:
    """Return the role of each image in a splits.csv."""
    if not path.is_file():
        raise FitgapError(f"There is no file of splits at {path}.")
    saved = {}
    for line, row in read_table(path, {})[1]:
        if (role := split_role(row.get("split", ""))) is None:
            raise FitgapError(f"{path}, line {line}: the split must be train, dev or test.")
        saved[row["path"]] = role
    return saved


def find_saved_roles(collection: Collection, path: Path) -> tuple[np.ndarray, int]:
    """Return each image's role in a splits.csv, or "" if it is new, and how many have gone."""
    saved, digests = read_splits(path), _saved_digests(path)
    keys: list[Key] = [
        lambda name, digest: (name, digest),
        lambda name, digest: digest,
        lambda name, digest: name,  # edited in place
        lambda name, digest: stem_and_suffix(name)[0],  # or saved in another format
    ]
    if not digests:  # then a moved file is known only by its name
        keys.append(lambda name, digest: PurePosixPath(name).name)
    roles, left = np.full(len(collection.paths), "", "U5"), dict(saved)
    for key in keys:
        _claim(collection, roles, left, digests, key)
    if len(left) >= len(saved) / 2:
        raise FitgapError(
            f"{path} does not describe {collection.name}, which lacks {len(left):,} of its "
            f"{len(saved):,} images: {some(sorted(left), limit=3)}."
        )
    return roles, len(left)


def _claim(
    collection: Collection,
    roles: np.ndarray,
    left: dict[str, str],
    digests: Mapping[str, str],
    key: Key,
) -> None:
    """Let each row that is `left` give its role to one image that has none and has its key."""
    waiting = defaultdict(list)
    for image in reversed(np.flatnonzero(roles == "").tolist()):
        waiting[key(collection.paths[image], collection.digests[image])].append(image)
    for name in list(left):
        if images := waiting.get(key(name, digests.get(name))):
            roles[images.pop()] = left.pop(name)


def _saved_digests(path: Path) -> dict[str, str]:
    """By path. Before 0.3.0 they were only in the provenance.json beside it."""
    sheet = parse_csv(str(path), path.read_bytes(), {})
    if {"path", "digest"} <= set(sheet.header):
        names, digests = (sheet.column(sheet.header.index(name)) for name in ("path", "digest"))
        return dict(zip(map(unguard_cell, names), digests, strict=True))
    provenance = path.with_name("provenance.json")
    images = read_json(provenance, dict).get("images", {}) if provenance.is_file() else {}
    return {name: digest for name, (digest, _, _) in images.items()}
