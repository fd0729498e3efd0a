"""Gives each image of a folder its label and split, from the tree or from the tables in it."""

import shlex
from pathlib import Path

from fitgap.data.naming import class_key
from fitgap.data.source import Entry, Skipped, Source, split_role
from fitgap.data.sources.containers import reader
from fitgap.data.sources.folder_levels import Reading
from fitgap.data.sources.folder_splits import split_in_name
from fitgap.data.sources.folder_tables import SideTable
from fitgap.data.sources.folder_tree import Tree
from fitgap.data.sources.table_rows import Row
from fitgap.data.sources.table_source import Located, check_names_fit_once, tabulate
from fitgap.errors import FitgapError, some


def from_tree(origin: Path, tree: Tree, reading: Reading, tables: list[SideTable]) -> Source:
    """Take the classes from folders or names. Tables add what they know of splits and relatives."""
    rows = _rows_by_file(tables)
    roles = {split_role(row.split) for row in rows.values()}
    takes_splits = "train" in roles and not any(place.split for place in tree.places)
    labels = tree.labels(reading)
    labelled = {place.split for place, label in zip(tree.places, labels, strict=True) if label}
    entries, files, skipped, left_out = [], [], [], []
    for file, place, label in zip(tree.photos, tree.places, labels, strict=True):
        if label:
            entry = Entry(file.path, label, file.stamp, place.split)
            if row := rows.get(file.parts):
                split = row.split if takes_splits else place.split
                entry = entry._replace(split=split, group=row.group, tags=row.tags)
            entries.append(entry)
            files.append(file)
        elif place.split not in labelled:
            where = place.split or "the top folder"
            left_out.append(Skipped(file.path, f"images with no label, in {where}"))
        elif place.chain and reading.depth is not None:
            left_out.append(Skipped(file.path, "images in a folder that is no class"))
        else:
            skipped.append(Skipped(file.path, "it is in no class"))

    notes = [side.note(takes_splits) for side in tables[:3]] + _advice_on_tables(tables)
    example = entries[0]
    return Source(
        str(origin.resolve()),
        entries,
        reader(files),
        skipped=skipped,
        notes=notes,
        reading=f"classes from the {reading.description} ({example.path} is {example.label})",
        left_out=left_out,
    )


def from_tables(origin: Path, tree: Tree, tables: list[SideTable]) -> Source:
    """Take the classes from tables that have labels. The others add splits and relatives."""
    others = [side for side in tables if not side.table.label_source]
    tables = [side for side in tables if side.table.label_source]
    known = _rows_by_file(others)
    takes_splits = any(split_role(row.split) == "train" for row in known.values())
    if not takes_splits:
        known = {parts: row._replace(split="") for parts, row in known.items()}
    located = _without_repeats(_with_paths_and_splits(tree, tables, known))
    check_names_fit_once(located, origin)
    # A compressed tar must be read in the order in which it is stored.
    order = {file.path: position for position, file in enumerate(tree.photos)}
    located.sort(key=lambda item: order.get(item.row.path, len(order)))
    entries, files, notes = tabulate(located, for_training=True)
    named = {item.fits[0].parts for item in located if len(item.fits) == 1}
    first, names = tables[0].table, some((side.name for side in tables), 3)
    return Source(
        str(origin.resolve()),
        entries,
        reader(files),
        notes=notes + first.column_notes() + [side.note(takes_splits) for side in others[:3]],
        reading=f"classes from the {first.label_source} of {names}",
        left_out=[
            Skipped(file.path, "given no label by the table")
            for file in tree.photos
            if file.parts not in named
        ],
    )


def _rows_by_file(tables: list[SideTable]) -> dict[tuple[str, ...], Row]:
    """All that the tables say of each file, as one row."""
    rows: dict[tuple[str, ...], Row] = {}
    for side in tables:
        for _, row, fits in side.located:
            if len(fits) == 1:
                known = rows.get(fits[0].parts)
                rows[fits[0].parts] = _joined(known, row) if known else row
    return rows


def _joined(row: Row, other: Row | None) -> Row:
    """A row, with what it lacks taken from another row for the same file."""
    if other is None:
        return row
    split, group = row.split or other.split, row.group or other.group
    return row._replace(split=split, group=group, tags=row.tags + other.tags)


def _advice_on_tables(tables: list[SideTable]) -> list[str]:
    """Say how to take the classes from all the tables, since each may hold just one split."""
    if any(side.table.label_source for side in tables):
        return ["To take the classes from the tables, give --labels-from tables"]
    likely = [side for side in tables if side.table.possible_labels()]
    return [
        f"{side.name} may hold other classes. {side.table.label_advice()}" for side in likely[:1]
    ]


def _with_paths_and_splits(
    tree: Tree, tables: list[SideTable], known: dict[tuple[str, ...], Row]
) -> list[Located]:
    """A row's split is its own, or a `known` row's, its held-out folder, or in its table's name."""
    folder_splits = {
        file.parts: place.split
        for file, place in zip(tree.photos, tree.places, strict=True)
        if split_role(place.split)
    }
    in_names = {side.name: split_in_name(Path(side.name).name) for side in tables}
    roles = set(map(split_role, in_names.values()))
    if "train" not in roles or roles.isdisjoint({"dev", "test"}):  # a lone train.csv holds it all
        in_names = dict.fromkeys(in_names, "")
    located = []
    for side in sorted(tables, key=lambda side: not in_names[side.name]):
        for table, row, fits in side.located:
            path, split = row.path, ""
            if len(fits) == 1:
                row = _joined(row, known.get(fits[0].parts))
                path, split = fits[0].path, folder_splits.get(fits[0].parts, "")
            if split_role(split) in (None, "train"):
                split = in_names[table] or split
            located.append(Located(table, row._replace(path=path, split=row.split or split), fits))
    return located


def _without_repeats(located: list[Located]) -> list[Located]:
    """Rows that give an image the same label again add nothing. Two tables must not disagree."""
    first: dict[str, Located] = {}
    kept = []
    for item in sorted(located, key=lambda item: not item.row.label):
        earlier = first.setdefault(item.row.path, item)
        agrees = not item.row.label or class_key(item.row.label) == class_key(earlier.row.label)
        if earlier is item or (not agrees and earlier.table == item.table):
            kept.append(item)
        elif not agrees:
            raise FitgapError(
                f"{earlier.table} and {item.table} give {item.row.path} different labels. "
                f"Choose one, as in --labels-from {shlex.quote(earlier.table)}"
            )
    return kept
