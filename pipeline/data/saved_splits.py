"""Reads a splits.csv, and finds its images again after they were renamed or relabelled."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path, PurePosixPath

import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.columns import match_columns
from fitgap.data.naming import stem_and_suffix
from fitgap.data.source import split_role
from fitgap.data.spreadsheet import Sheet, check_size, parse_csv
from fitgap.errors import FitgapError, some
from fitgap.files import read_json

Key = Callable[[str, str | None], Hashable]  # of an image's path and digest


def read_splits(path: Path) -> dict[str, str]:
    """Return the role of each image in a splits.csv."""
    return _saved_roles(_read_sheet(path))


def find_saved_roles(collection: Collection, path: Path) -> tuple[np.ndarray, int]:
    """Return each image's role in a splits.csv, or "" if it is new, and how many have gone."""
    sheet = _read_sheet(path)
    saved, digests = _saved_roles(sheet), _saved_digests(sheet, path.with_name("provenance.json"))
    keys: list[Key] = [
        lambda name, digest: (name, digest),
        lambda name, digest: digest,
        lambda name, digest: name,  # edited in place
        lambda name, digest: stem_and_suffix(name)[0],  # or saved in another format
    ]
    if not digests:  # then a moved file is known only by its name
        keys.append(lambda name, digest: PurePosixPath(name).name)
    roles, left = np.full(len(collection.paths), "", "U5"), dict(saved)
    for key in keys:  # each row that is left gives its role to one image that has none yet
        waiting = defaultdict(list)
        for image in reversed(np.flatnonzero(roles == "").tolist()):
            waiting[key(collection.paths[image], collection.digests[image])].append(image)
        for name in list(left):
            if images := waiting.get(key(name, digests.get(name))):
                roles[images.pop()] = left.pop(name)
    if len(left) >= len(saved) / 2:
        raise FitgapError(
            f"{path} does not describe {collection.name}, which lacks {len(left):,} of its "
            f"{len(saved):,} images: {some(sorted(left), limit=3)}."
        )
    return roles, len(left)


def _read_sheet(path: Path) -> Sheet:
    if not path.is_file():
        raise FitgapError(f"There is no file of splits at {path}.")
    check_size(str(path), path.stat().st_size)
    return parse_csv(str(path), path.read_bytes(), {})


def _saved_roles(sheet: Sheet) -> dict[str, str]:
    column_of = {role: found[0] for role, found in match_columns(sheet.header, {}).items()}
    if not {"path", "label"} <= column_of.keys():
        raise FitgapError(f"{sheet.name} has no header row with the columns path, label.")
    saved = {}
    for (line, cells), split in zip(sheet.rows, sheet.column(column_of.get("split")), strict=True):
        if (role := split_role(split)) is None:
            raise FitgapError(f"{sheet.name}, line {line}: the split must be train, dev or test.")
        saved[cells[column_of["path"]]] = role
    return saved


def _saved_digests(sheet: Sheet, provenance: Path) -> dict[str, str]:
    """Return each path's digest. Runs before 0.3.0 have them only in provenance.json."""
    if {"path", "digest"} <= set(sheet.header):
        names, digests = (sheet.column(sheet.header.index(name)) for name in ("path", "digest"))
        return dict(zip(names, digests, strict=True))
    images = read_json(provenance, dict).get("images", {}) if provenance.is_file() else {}
    return {name: digest for name, (digest, _, _) in images.items()}
