"""Finds the files that a table's paths mean, though the table was written somewhere else."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from fitgap.data.naming import class_key, stem_and_suffix
from fitgap.data.source import split_role
from fitgap.data.sources.containers import File, split_path
from fitgap.data.sources.folder_splits import split_in_name
from fitgap.data.sources.table_rows import Row

Parts = tuple[str, ...]

_UPLOAD_PREFIX = re.compile(r"^[\da-f]{8}-")  # Label Studio puts one before each file's name


class Finder:
    """An index of some images by each ending of their paths, with and without the extension.

    Args:
        masks: these are found only by their whole paths.
    """

    def __init__(self, files: Iterable[File], masks: Iterable[File] = ()) -> None:
        self._masks = {file.parts: file for file in masks}
        self._by_ending: dict[Parts, list[File]] = defaultdict(list)
        self._folders: set[str] = set()
        for file in files:
            *folders, name = _folded(file.parts)
            self._folders.update(file.folder)
            for key in {name, stem_and_suffix(name)[0]}:
                for start in range(len(folders) + 1):
                    self._by_ending[*folders[start:], key].append(file)
        self._settled: dict[tuple[Parts, Parts, str, str | None], list[File]] = {}

    def knows(self, written: str) -> bool:
        """Say whether any image has the name at the end of this path."""
        parts = _parts(written)
        return bool(parts) and (self._key(parts[-1]),) in self._by_ending

    def locate(self, rows: Sequence[Row], table: Parts) -> list[Row]:
        """Give each row the files that fit it: one, none, or several if nothing tells them apart.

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
            if len(files) == 1 and len(claims[files[0].parts]) > 1:
                own, target = _overlap(parts, files[0].parts), files[0].parts
                rivals = (other for other in claims[target] if other[:-1] != parts[:-1])
                if any(_overlap(other, target) >= own for other in rivals):
                    fits[at] = []
        return [row._replace(fits=files) for row, files in zip(rows, fits, strict=True)]

    def _key(self, name: str) -> str:
        name = name.casefold()
        return name if (name,) in self._by_ending else _UPLOAD_PREFIX.sub("", name)

    def _fits(self, parts: Parts, home: Parts, label: str, role: str | None) -> list[File]:
        """The file at that very path, or else those whose paths end most like it."""
        if not parts:
            return []
        if parts in self._masks:
            return [self._masks[parts]]
        whole = (*_folded(home + parts[:-1]), self._key(parts[-1]))
        endings = (whole[start:] for start in range(len(whole)))
        ending = next((ending for ending in endings if ending in self._by_ending), None)
        if ending is None:
            return []
        files = self._by_ending[ending]
        if len(files) > 1:
            asked = (ending, home + parts if ending == whole else home, label, role)
            if asked not in self._settled:
                self._settled[asked] = _likeliest(files, home, parts, label, role)
            files = self._settled[asked]
        return [] if len(files) == 1 and self._is_elsewhere(parts, files[0].parts) else files

    def _is_elsewhere(self, written: Parts, found: Parts) -> bool:
        """If cat/1.jpg is missing from a folder cat that exists, dog/1.jpg is not it."""
        unmatched = written[: -1 - _overlap(written, found)]
        if not unmatched or len(found) - 1 == _overlap(written, found) > 0:
            return False
        return unmatched[-1] in self._folders and unmatched[-1] not in found


def _likeliest(
    files: list[File], home: Parts, written: Parts, label: str, role: str | None
) -> list[File]:
    """Tell files of one name apart by where the table is, and by the row's split and label."""

    def closeness(file: File) -> tuple[bool, ...]:
        return (
            file.parts == home + written,
            file.folder == home + written[:-1],
            file.folder[: len(home)] == home,
            role is not None and role in map(split_role, file.folder),
            class_key(label) in map(class_key, file.folder),
        )

    scores = [closeness(file) for file in files]
    best = max(scores)
    first, *others = (file for file, score in zip(files, scores, strict=True) if score == best)
    return [first] if all(map(first.is_copy_of, others)) else [first, *others]


def _folded(parts: Parts) -> Parts:
    return tuple(part.casefold() for part in parts)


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
