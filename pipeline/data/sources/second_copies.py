"""Finds a second copy of a set inside or beside it, as unpacking an archive twice leaves."""

from collections import defaultdict

from fitgap.data.source import split_role
from fitgap.data.sources.containers import File, Folder, by_folder, spread

_FILES_COMPARED = 10


def find_second_copies(photos: list[File]) -> list[File]:
    """Return the files of each folder that repeats another's subfolders, names and bytes."""
    files_in = by_folder(photos)
    listings = {
        folder: frozenset((file.parts[-1], file.size) for file in files)
        for folder, files in files_in.items()
    }
    below: dict[Folder, list[Folder]] = defaultdict(list)
    by_listing = defaultdict(list)
    for folder, listing in listings.items():
        by_listing[listing].append(folder)
        for depth in range(len(folder)):
            below[folder[:depth]].append(folder)
    by_path = {file.parts: file for file in photos}

    def repeats(copy: Folder, original: Folder) -> bool:
        if _roles(copy) != _roles(original):  # that is a leak, and is reported as one
            return False
        if any(listings.get(original + f[len(copy) :]) != listings[f] for f in below[copy]):
            return False
        files = [file for folder in below[copy] for file in files_in[folder]]
        return all(
            file.is_copy_of(by_path[original + file.parts[len(copy) :]])
            for file in spread(files, _FILES_COMPARED)
        )

    dropped: set[Folder] = set()
    for root in sorted(below, key=_order):
        first, *others = below[root]
        if not others or first in dropped:
            continue
        tail = first[len(root) :]
        twins = by_listing[listings[first]][:_FILES_COMPARED]
        originals = (f[: -len(tail)] for f in twins if f[-len(tail) :] == tail and f not in dropped)
        if any(_order(other) < _order(root) and repeats(root, other) for other in originals):
            dropped.update(below[root])
    return [file for file in photos if file.folder in dropped]


def _order(folder: Folder) -> tuple[int, Folder]:
    """Of two copies, the one nearer the top is kept."""
    return len(folder), folder


def _roles(folder: Folder) -> set[str | None]:
    return set(map(split_role, folder)) - {None}
