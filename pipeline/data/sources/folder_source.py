"""Turns the files of a folder or archive into a source, under the reading that fits them best."""

from dataclasses import replace
from pathlib import Path

from fitgap.data.naming import stem_and_suffix
from fitgap.data.source import Entry, Skipped, Source, printable
from fitgap.data.sources.containers import File, reader
from fitgap.data.sources.folder_choice import TABLES, choose
from fitgap.data.sources.folder_tables import (
    SideTable,
    find_side_tables,
    named_table,
    read_side_table,
)
from fitgap.data.sources.folder_tree import Tree
from fitgap.data.sources.labelling import from_tables, from_tree
from fitgap.data.sources.second_copies import find_second_copies
from fitgap.data.sources.sifting import TABLE_SUFFIXES, Sifted, sift
from fitgap.data.sources.table_paths import Finder
from fitgap.data.sources.table_rows import chosen_columns
from fitgap.errors import FitgapError, some
from fitgap.settings import DataSettings


def label_files(origin: Path, files: list[File], settings: DataSettings | None = None) -> Source:
    """Make a source for training. Every file is in its entries, `skipped` or `left_out`."""
    return _label(origin, _sift(origin, files), settings or DataSettings())


def every_image(origin: Path, files: list[File], settings: DataSettings) -> Source:
    """Make a source of those with no class too, each under its whole path."""
    sifted, labelled = _sift(origin, files), {}
    # The options that the training data needed may not suit these images.
    for options in dict.fromkeys([settings, DataSettings(data=settings.data)]):
        try:
            labelled = {entry.path: entry for entry in _label(origin, sifted, options).entries}
            break
        except FitgapError:  # it has no classes, or they are unclear
            continue
    prefix, unlabelled = printable(origin), Entry("", "", "")
    entries = [
        labelled.get(file.path, unlabelled)._replace(path=f"{prefix}/{file.path}")
        for file in sifted.photos
    ]
    return Source("", entries, reader(sifted.photos), left_out=sifted.left_out)


def _sift(origin: Path, files: list[File]) -> Sifted:
    sifted = sift(files)
    if not sifted.photos:
        others = f", only {some((file.path for file in sifted.left_out), 3)}" if files else ""
        raise FitgapError(f"{origin} holds no images{others}.")
    return sifted


def _label(origin: Path, sifted: Sifted, settings: DataSettings) -> Source:
    chosen, insisted = chosen_columns(settings), settings.labels_from
    copies = {file.parts for file in find_second_copies(sifted.photos)}
    tree = Tree([file for file in sifted.photos if file.parts not in copies])
    notes: list[str] = []
    if insisted and stem_and_suffix(insisted)[1] in TABLE_SUFFIXES:
        tables, insisted = [_insisted_table(origin, sifted, settings)], TABLES
    else:
        tables, notes = find_side_tables(sifted.tables, tree.photos, chosen)
    for role, name in chosen.items():
        if name and not any(role in side.table.roles.values() for side in tables):
            raise FitgapError(
                f"--{role}-column {name}: no table in {origin} both names its images and has that "
                f"column. {' '.join(notes)}".strip()
            )
    try:
        reading, doubts = choose(origin, tree, tables, TABLES if chosen["label"] else insisted)
    except FitgapError as error:  # a table that could not be read may be the cause
        raise FitgapError("\n".join([str(error), *notes])) from None

    if reading.choice == TABLES:
        source = from_tables(origin, tree, tables)
    else:
        source = from_tree(origin, tree, reading, tables)
    used = {entry.path for entry in source.entries} | {side.name for side in tables}
    repeated = [Skipped("/".join(parts), "a second copy of the set") for parts in sorted(copies)]
    left_out = [file for file in (*repeated, *sifted.left_out) if file.path not in used]
    splits = some(sorted({entry.split for entry in source.entries} - {""}))
    return replace(
        source,
        notes=doubts + source.notes + notes,
        left_out=source.left_out + left_out,
        reading=f"{source.reading}; splits {splits}" if splits else source.reading,
    )


def _insisted_table(origin: Path, sifted: Sifted, settings: DataSettings) -> SideTable:
    file = named_table(str(settings.labels_from), sifted.tables)
    if file is None:
        raise FitgapError(f"--labels-from {settings.labels_from} does not exist.")
    side = read_side_table(file, Finder(sifted.photos, sifted.masks), chosen_columns(settings))
    if side is None:
        raise FitgapError(f"{file.path} names no image in {origin}, or lacks the columns given.")
    if not side.table.label_source:
        raise FitgapError(f"{file.path} has no usual column of labels. {side.table.label_advice()}")
    return side
