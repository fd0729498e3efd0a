"""The relatives that a collection itself points to, in its columns, folders and file names."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache

from fitgap.data.naming import Kind, class_key, kind_of, roboflow_source, stem_and_suffix, tidy
from fitgap.data.relatives import Relatives, sharing
from fitgap.data.source import Entry, split_role

FEWEST_FOLDERS = 5  # in a class. Fewer are more often its varieties than its videos

Chain = tuple[str, ...]

_PERSON = re.compile(r"(patient|subject|person|participant)[ _-]?\d+", re.IGNORECASE)
_UNSEEN = (
    "Images that share a folder are kept together, so the score is for unseen folders. If those "
    "are breeds, and not videos or patients, and every breed will be known, give --groups none."
)


def given_groups(entries: Sequence[Entry]) -> Relatives:
    """Relate the images that the user has put in one group."""
    groups = [tidy(entry.group).casefold() for entry in entries]
    return Relatives("share a given group", sharing(groups), certain=True)


def guessed_relatives(entries: Sequence[Entry]) -> list[Relatives]:
    """Relate images by each clue, the likeliest first."""
    return [
        Relatives("are Roboflow's versions of one photo", sharing(_roboflow_sources(entries))),
        *_by_columns(entries),
        Relatives("have one name in several versions' folders", sharing(_versions(entries))),
        Relatives("share a folder", sharing(_folders(entries)), remark=_UNSEEN),
    ]


def _roboflow_sources(entries: Sequence[Entry]) -> list[Hashable]:
    """With the label, since each class may have had a 1.jpg."""
    sources = (roboflow_source(entry.path.rpartition("/")[2]) for entry in entries)
    return [s and (s, class_key(entry.label)) for s, entry in zip(sources, entries, strict=True)]


def _by_columns(entries: Sequence[Entry]) -> Iterator[Relatives]:
    for column in dict.fromkeys(column for entry in entries for column, _ in entry.tags):
        cells = [dict(entry.tags).get(column) for entry in entries]
        pairs = {(entry.label, cell) for entry, cell in zip(entries, cells, strict=True) if cell}
        if len(pairs) > len({label for label, _ in pairs}):  # or it is the class, like species_id
            yield Relatives(f"share their {column}", sharing(cells))


def _versions(entries: Sequence[Entry]) -> list[Hashable]:
    """Such as color/leaf1.jpg and gray/leaf1.png."""

    @cache
    def without_versions(folder: str) -> Chain:
        return tuple(name for name in folder.split("/") if not _is_version(name))

    def key(path: str) -> Hashable:
        folder, _, name = path.rpartition("/")
        rest = without_versions(folder)
        return len(rest) <= folder.count("/") and (rest, stem_and_suffix(name)[0])

    return [key(entry.path) for entry in entries]


def _is_version(name: str) -> bool:
    """v1 and v2 may be videos, whose frames have the same names."""
    return kind_of([name]) is Kind.VERSIONS and not re.fullmatch(r"[vV]\d", name)


def _folders(entries: Sequence[Entry]) -> list[Hashable]:
    """Each image's patient above its class, or else its video within the class."""
    homes = [(entry.path.rpartition("/")[0], entry.label, entry.split) for entry in entries]
    around = {home: _around_class(home[0], home[1]) for home in set(homes)}
    outer = {(above, label) for (_, label, _), (above, _) in around.items()}
    people = {(above, label) for above, label in outer if any(map(_PERSON.fullmatch, above))}
    outer_depth = _level(outer, FEWEST_FOLDERS) or _level(people, 2)
    inner = defaultdict(set)
    for (_, label, _), (_, within) in around.items():
        inner[label].add((within, label))
    depths = {label: _level(chains, FEWEST_FOLDERS) for label, chains in inner.items()}
    if any(depths.values()):  # then the few folders of another class are of the same kind
        depths = {label: depths[label] or _level(chains, 2) for label, chains in inner.items()}

    def key(home: tuple[str, str, str]) -> Hashable:
        (above, within), (_, label, split) = around[home], home
        if 0 < outer_depth <= len(above):
            return above[:outer_depth]
        if not 0 < depths[label] <= len(within):
            return None
        chain = within[: depths[label]]
        # Plain numbers start afresh in each class and split, but a subject's name does not.
        return (
            (above, chain, label, split) if kind_of(chain[-1:]) is Kind.INDICES else (above, chain)
        )

    keys = {home: key(home) for home in around}
    return [keys[home] for home in homes]


def _around_class(folder: str, label: str) -> tuple[Chain, Chain]:
    """The folders above the class's own, and within it. A table's paths may have no such folder."""
    names = [class_key(name) for name in folder.split("/") if name]
    at = names.index(class_key(label)) if class_key(label) in names else len(names)
    above = tuple(name for name in names[:at] if _may_relate(name))
    return above, tuple(name for name in names[at + 1 :] if not split_role(name))


def _may_relate(name: str) -> bool:
    is_part = kind_of([name]) is Kind.PARTS and not re.search("patient|folder", name)
    return not (is_part or split_role(name))


def _level(labelled: set[tuple[Chain, str]], fewest: int) -> int:
    """The first depth, from 1, with at least `fewest` folders that are not one to a class. Or 0."""
    for depth in range(1, max((len(chain) for chain, _ in labelled), default=0) + 1):
        found = {(chain[:depth], label) for chain, label in labelled if len(chain) >= depth}
        folders, labels = {chain for chain, _ in found}, {label for _, label in found}
        if len(folders) >= fewest and len(found) > len(labels):
            return depth
    return 0
