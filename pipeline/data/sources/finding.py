"""Finds the files that a table's paths mean, though the table was written somewhere else."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from fitgap.data.naming import class_key, stem_and_suffix
from fitgap.data.source import split_role
from fitgap.data.sources.containers import File, split_path
from fitgap.data.sources.rows import Row
from fitgap.data.sources.split_folders import split_in_name

Parts = tuple[str, ...]

_UPLOAD_PREFIX = re.compile(r"^[\da-f]{8}-")  # Label Studio puts one before each file's name


class Finder:
    """An index of some images by name, with and without the extension.

    Args:
        masks: these are found only by their whole paths.
    """

    def __init__(self, files: Iterable[File], masks: Iterable[File] = ()) -> None:
        self._masks = {file.parts: file for file in masks}
        self._by_name: dict[str, list[File]] = defaultdict(list)
        self._by_folder_and_name: dict[tuple[str, str], list[File]] = defaultdict(list)
        self._folders: set[str] = set()
        for file in files:
            name, folders = file.parts[-1].casefold(), file.parts[:-1]
            self._folders.update(folders)
            for key in {name, stem_and_suffix(name)[0]}:
                self._by_name[key].append(file)
                if folders:
                    self._by_folder_and_name[folders[-1], key].append(file)

    def knows(self, written: str) -> bool:
        """Whether any image has the name at the end of this path."""
        parts = _parts(written)
        return bool(parts) and self._key(parts[-1]) in self._by_name

    def find(self, rows: Sequence[Row], table: Parts) -> list[list[File]]:
        """Give the files that fit each row: one, none, or several if nothing tells them apart.

        Args:
            table: where the table itself lies among the files.
        """
        written = [_parts(row.path) for row in rows]
        table_role = split_role(split_in_name(table[-1]))
        fits = [
            self._fits(parts, table[:-1], row.label, split_role(row.split) or table_role)
            for parts, row in zip(written, rows, strict=True)
        ]
        # Two different paths cannot both mean one file. Only a closer fit settles it.
        claims: dict[Parts, set[Parts]] = defaultdict(set)
        for parts, files in zip(written, fits, strict=True):
            if len(files) == 1:
                claims[files[0].parts].add(parts)
        for at, (parts, files) in enumerate(zip(written, fits, strict=True)):
            if len(files) == 1:
                own, target = _overlap(parts, files[0].parts), files[0].parts
                rivals = (other for other in claims[target] if other[:-1] != parts[:-1])
                if any(_overlap(other, target) >= own for other in rivals):
                    fits[at] = []
        return fits

    def _key(self, name: str) -> str:
        name = name.casefold()
        return name if name in self._by_name else _UPLOAD_PREFIX.sub("", name)

    def _fits(self, parts: Parts, home: Parts, label: str, role: str | None) -> list[File]:
        if not parts:
            return []
        if parts in self._masks:
            return [self._masks[parts]]
        key, folder = self._key(parts[-1]), (*home, *parts[:-1])
        near = self._by_folder_and_name.get((folder[-1], key), []) if folder else []
        if exact := [file for file in near if file.parts[:-1] == folder]:
            files = exact
        elif len(parts) > 1 and near:
            files = near
        else:
            files = self._by_folder_and_name.get((label, key)) or self._by_name.get(key, [])
        files = [file for file in files if not self._is_elsewhere(parts, file.parts)]
        if len(files) < 2:
            return files

        def closeness(file: File) -> tuple[int, ...]:
            folders = file.parts[:-1]
            return (
                folders == folder,
                _overlap(parts, file.parts),
                folders[: len(home)] == home,
                role is not None and role in map(split_role, folders),
                class_key(label) in map(class_key, folders),
                file.parts[-1] == parts[-1],
            )

        scores = [closeness(file) for file in files]
        best = max(scores)
        first, *others = (file for file, score in zip(files, scores, strict=True) if score == best)
        return [first] if all(map(first.is_copy_of, others)) else [first, *others]

    def _is_elsewhere(self, written: Parts, found: Parts) -> bool:
        """If cat/1.jpg is missing from a folder cat that exists, dog/1.jpg is not it."""
        unmatched = written[: -1 - _overlap(written, found)]
        if not unmatched or len(found) - 1 == _overlap(written, found) > 0:
            return False
        return unmatched[-1] in self._folders and unmatched[-1] not in found


def _parts(written: str) -> Parts:
    """A URL loses its query, unless that is the path, as in Label Studio's ?d=photos/1.jpg."""
    if "?d=" in written:
        written = unquote(written.partition("?d=")[2])
    elif "://" in written or written.startswith("/data/"):
        written = unquote(written.partition("?")[0])
    return split_path(written)


def _overlap(written: Parts, found: Parts) -> int:
    """The number of folders that two paths share, counted from the file outwards."""
    count = 0
    for ours, theirs in zip(written[-2::-1], found[-2::-1], strict=False):
        if ours.casefold() != theirs.casefold():
            break
        count += 1
    return count
