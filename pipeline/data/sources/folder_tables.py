"""Finds the tables in a folder or archive that name its images, and joins their rows."""

import re
import shlex
from collections import Counter
from pathlib import Path

from fitgap.data.columns import Chosen, match_columns, simplify
from fitgap.data.naming import class_key
from fitgap.data.source import is_held_out, split_role
from fitgap.data.sources.containers import File
from fitgap.data.sources.folder_splits import split_in_name
from fitgap.data.sources.folder_tree import Tree
from fitgap.data.sources.sifting import TABLE_SUFFIXES, WORKBOOK_SUFFIXES, Sifted
from fitgap.data.sources.table_paths import Finder
from fitgap.data.sources.table_rows import LabelTable, Row, interpret
from fitgap.data.spreadsheet import Sheet, parse_sheet
from fitgap.errors import FitgapError, some

_ROWS_SEEN, _BYTES_SEEN = 1000, 2**16
_MOST_TABLES = 200  # of one format. More than that are a file for each image, and no table
_GUESSES = re.compile("submission|predictions", re.IGNORECASE)  # their labels are not the truth

RowsByFile = dict[tuple[str, ...], Row]


def find_tables(
    candidates: list[File], photos: list[File], chosen: Chosen
) -> tuple[list[LabelTable], list[str]]:
    """Return the tables that name some of the photos, and a note for each that cannot be read."""
    formats = Counter(file.suffix for file in candidates)
    candidates = [
        file
        for file in candidates
        if formats[file.suffix] <= _MOST_TABLES and not _GUESSES.search(file.parts[-1])
    ]
    if not candidates:
        return [], []
    finder, tables, notes, unread = Finder(photos), [], [], []
    for file in candidates:
        try:
            if file.suffix in TABLE_SUFFIXES and (table := _read(file, finder, chosen)):
                tables.append(table)
                continue
        except FitgapError as error:
            if file.suffix != ".json":  # most JSON files are no table
                notes.append(f"A table is not used. {error}")
                continue
        if _may_hold_labels(file, finder):
            unread.append(file.path)
    if unread:
        notes.append(
            f"Not read: {some(unread, 3)}. If the labels are there, save them beside the images as "
            "a CSV file with the columns path and label."
        )
    return tables, notes


def named_table(name: str, origin: Path, sifted: Sifted, chosen: Chosen) -> LabelTable:
    """Read the table that `--labels-from` names, inside the data or anywhere else."""
    file = next((file for file in sifted.tables if file.path == name), None)
    if file is None:
        path = Path(name).expanduser()
        if not path.is_file():
            raise FitgapError(f"--labels-from {name} does not exist.")
        file = File((path.name,), "", lambda: path)
    table = _read(file, Finder(sifted.photos, sifted.masks), chosen)
    if table is None:
        raise FitgapError(f"{file.path} names no image in {origin}, or lacks the columns given.")
    if not table.label_source:
        raise FitgapError(f"{file.path} has no usual column of labels. {table.label_advice()}")
    return table


def rows_by_file(tables: list[LabelTable]) -> tuple[RowsByFile, bool]:
    """Join all that the tables say of each file, and say whether that has a training split."""
    rows: RowsByFile = {}
    for table in tables:
        for row in table.rows:
            if row.file:
                known = rows.get(row.file.parts)
                rows[row.file.parts] = _joined(known, row) if known else row
    return rows, any(split_role(row.split) == "train" for row in rows.values())


def labelled_rows(tree: Tree, tables: list[LabelTable], known: RowsByFile) -> list[Row]:
    """Join the rows of tables that have labels, and give each its file's own path.

    A row's split is its own, or a `known` row's, its held-out folder, or in its table's name.
    """
    folder_splits = {
        file.parts: place.split
        for file, place in zip(tree.photos, tree.places, strict=True)
        if split_role(place.split)
    }
    in_names = {table.name: split_in_name(Path(table.name).name) for table in tables}
    roles = set(map(split_role, in_names.values()))
    if "train" not in roles or roles.isdisjoint({"dev", "test"}):  # a lone train.csv holds it all
        in_names = dict.fromkeys(in_names, "")
    rows = []
    for table in sorted(tables, key=lambda table: not in_names[table.name]):
        for row in table.rows:
            path, split = row.path, ""
            if file := row.file:
                path, split = file.path, folder_splits.get(file.parts, "")
                if file.parts in known:
                    row = _joined(row, known[file.parts])
            if not is_held_out(split):
                split = in_names[table.name] or split
            rows.append(row._replace(path=path, split=row.split or split))
    return _without_repeats(rows)


def _read(file: File, finder: Finder, chosen: Chosen) -> LabelTable | None:
    """Read a table, if it names any of the finder's images."""
    content = file.content()
    start = parse_sheet(file.path, content, chosen, _ROWS_SEEN)
    path_at = _path_column(start, finder, chosen)
    if path_at is None or "confidence" in map(simplify, start.header[2:4]):  # a model's answers
        return None
    sheet = start if len(start.rows) < _ROWS_SEEN else parse_sheet(file.path, content, chosen)
    if finder.knows(sheet.header[path_at]):
        raise FitgapError(f"{file.path} has no header row. Add one, such as path,label.")
    table = interpret(sheet, chosen, path_at, guess_groups=True)
    return table._replace(rows=finder.locate(table.rows, file.parts))


def _may_hold_labels(file: File, finder: Finder) -> bool:
    """Whether it is a workbook, or a list or foreign JSON whose start names several images."""
    if file.suffix not in (".json", ".txt"):
        return file.suffix in WORKBOOK_SUFFIXES
    words = set(re.findall(r'[^\s",;|]+', file.content()[:_BYTES_SEEN].decode(errors="replace")))
    return sum(finder.knows(word) for word in words if not word.isdecimal()) > 2


def _path_column(sheet: Sheet, finder: Finder, chosen: Chosen) -> int | None:
    """The column that names the most images. Numbers count only under a usual header."""
    usual = match_columns(sheet.header, chosen).get("path", [])
    others = [] if chosen["path"] else [at for at in range(len(sheet.header)) if at not in usual]

    def images_named(at: int) -> int:
        cells = {cell for cell in sheet.column(at) if at in usual or not cell.isdecimal()}
        return sum(map(finder.knows, cells))

    best = max([*usual, *others], key=images_named, default=None)
    return best if best is not None and images_named(best) else None


def _joined(row: Row, other: Row) -> Row:
    """A row, with what it lacks taken from another row for the same file."""
    split, group = row.split or other.split, row.group or other.group
    return row._replace(split=split, group=group, tags=row.tags + other.tags)


def _without_repeats(rows: list[Row]) -> list[Row]:
    """Rows that give an image the same label again add nothing. Two tables must not disagree."""
    first: dict[str, Row] = {}
    kept = []
    for row in sorted(rows, key=lambda row: not row.label):
        earlier = first.setdefault(row.path, row)
        agrees = not row.label or class_key(row.label) == class_key(earlier.label)
        if earlier is row or (not agrees and earlier.table == row.table):
            kept.append(row)
        elif not agrees:
            raise FitgapError(
                f"{earlier.table} and {row.table} give {row.path} different labels. "
                f"Choose one, as in --labels-from {shlex.quote(earlier.table)}"
            )
    return kept
