"""Turns the files of a folder or archive into a source, under the reading that fits them best."""

from dataclasses import replace
from pathlib import Path

from fitgap.data.naming import stem_and_suffix
from fitgap.data.source import Entry, Skipped, Source, printable
from fitgap.data.sources import folder_tables
from fitgap.data.sources.containers import File, reader
from fitgap.data.sources.folder_choice import TABLES, choose
from fitgap.data.sources.folder_levels import Reading
from fitgap.data.sources.folder_tree import Tree
from fitgap.data.sources.second_copies import find_second_copies
from fitgap.data.sources.sifting import TABLE_SUFFIXES, Sifted, sift
from fitgap.data.sources.table_rows import HINT, LabelTable, chosen_columns
from fitgap.data.sources.table_source import check_names_fit_once, tabulate
from fitgap.errors import FitgapError, some
from fitgap.settings import DataSettings


def label_files(origin: Path, files: list[File], settings: DataSettings) -> Source:
    """Make a source for training. Every file is in its entries, `skipped` or `left_out`."""
    return _label(origin, _sift(origin, files), settings)


def every_image(origin: Path, files: list[File], settings: DataSettings) -> Source:
    """Make a source of all the images, with a class or not, each under its whole path."""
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
        tables, insisted = [folder_tables.named_table(insisted, origin, sifted, chosen)], TABLES
    else:
        tables, notes = folder_tables.find_tables(sifted.tables, tree.photos, chosen)
    for role, name in chosen.items():
        if name and not any(role in table.roles.values() for table in tables):
            raise FitgapError(
                f"--{role}-column {name}: no table in {origin} both names its images and has that "
                f"column. {' '.join(notes)}".strip()
            )
    try:
        reading, doubts = choose(origin, tree, tables, TABLES if chosen["label"] else insisted)
    except FitgapError as error:  # a table that could not be read may be the cause
        raise FitgapError("\n".join([str(error), *notes])) from None

    if reading.choice == TABLES:
        source = _from_tables(origin, tree, tables)
    else:
        source = _from_tree(origin, tree, reading, tables)
    used = {entry.path for entry in source.entries} | {table.name for table in tables}
    repeated = [Skipped("/".join(parts), "a second copy of the set") for parts in sorted(copies)]
    left_out = [file for file in (*repeated, *sifted.left_out) if file.path not in used]
    splits = some(sorted({entry.split for entry in source.entries} - {""}))
    return replace(
        source,
        notes=doubts + source.notes + notes,
        left_out=source.left_out + left_out,
        reading=f"{source.reading}; splits {splits}" if splits else source.reading,
    )


def _from_tree(origin: Path, tree: Tree, reading: Reading, tables: list[LabelTable]) -> Source:
    """Take the classes from folders or names. Tables add what they know of splits and relatives."""
    rows, has_splits = folder_tables.rows_by_file(tables)
    takes_splits = has_splits and not any(place.split for place in tree.places)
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

    notes = _use_notes(tables, takes_splits) + _advice_on_tables(tables)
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


def _from_tables(origin: Path, tree: Tree, tables: list[LabelTable]) -> Source:
    """Take the classes from tables that have labels. The others add splits and relatives."""
    others = [table for table in tables if not table.label_source]
    tables = [table for table in tables if table.label_source]
    known, takes_splits = folder_tables.rows_by_file(others)
    if not takes_splits:
        known = {parts: row._replace(split="") for parts, row in known.items()}
    rows = folder_tables.labelled_rows(tree, tables, known)
    check_names_fit_once(rows, origin)
    # A compressed tar must be read in the order in which it is stored.
    order = {file.path: position for position, file in enumerate(tree.photos)}
    rows.sort(key=lambda row: order.get(row.path, len(order)))
    entries, files, notes = tabulate(rows, for_training=True)
    named = {row.file.parts for row in rows if row.file}
    first, names = tables[0], some((table.name for table in tables), 3)
    return Source(
        str(origin.resolve()),
        entries,
        reader(files),
        notes=notes + first.column_notes() + _use_notes(others, takes_splits),
        reading=f"classes from the {first.label_source} of {names}",
        left_out=[
            Skipped(file.path, "given no label by the table")
            for file in tree.photos
            if file.parts not in named
        ],
    )


def _use_notes(tables: list[LabelTable], takes_splits: bool) -> list[str]:
    """Say what is taken from the first few tables that do not give the classes."""
    taken = {"group", HINT, "split"} if takes_splits else {"group", HINT}
    notes = []
    for table in tables[:3]:
        columns = [table.sheet.header[at] for at, role in table.roles.items() if role in taken]
        use = f"is used only for {some(columns)}" if columns else "is not used"
        notes.append(f"{table.name} names these images too, and {use}.")
    return notes


def _advice_on_tables(tables: list[LabelTable]) -> list[str]:
    """Say how to take the classes from all the tables, since each may hold just one split."""
    if any(table.label_source for table in tables):
        return ["To take the classes from the tables, give --labels-from tables"]
    likely = [table for table in tables if table.possible_labels()]
    return [f"{table.name} may hold other classes. {table.label_advice()}" for table in likely[:1]]
