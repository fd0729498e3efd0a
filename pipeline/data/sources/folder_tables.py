"""The tables in a folder or archive that name its images."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from fitgap.data.columns import Chosen, match_columns, simplify
from fitgap.data.naming import stem_and_suffix
from fitgap.data.sources.containers import File
from fitgap.data.sources.sifting import TABLE_SUFFIXES, WORKBOOK_SUFFIXES
from fitgap.data.sources.table_paths import Finder
from fitgap.data.sources.table_rows import HINT, LabelTable, interpret
from fitgap.data.sources.table_source import Located
from fitgap.data.spreadsheet import Sheet, parse_sheet
from fitgap.errors import FitgapError, some

_ROWS_SEEN, _BYTES_SEEN = 1000, 2**16
_MOST_TABLES = 200  # of one format. More than that are a file for each image, and no table
_GUESSES = re.compile("submission|predictions", re.IGNORECASE)  # their labels are not the truth


class SideTable(NamedTuple):
    """A table that was found among the images, with the files that fit each of its rows."""

    table: LabelTable
    located: list[Located]

    @property
    def name(self) -> str:
        return self.table.sheet.name

    @property
    def has_boxes(self) -> bool:
        """Whether its rows are objects within images, and not whole images."""
        return bool({"xmin", "x1", "bbox", "bboxx"} & set(map(simplify, self.table.sheet.header)))

    def note(self, splits: bool) -> str:
        """Say what is taken from it, where the classes are not."""
        roles = self.table.roles
        taken = {"group", HINT, "split"} if splits else {"group", HINT}
        columns = [self.table.sheet.header[at] for at in roles if roles[at] in taken]
        use = f"is used only for {some(columns)}" if columns else "is not used"
        return f"{self.name} names these images too, and {use}."


def find_side_tables(
    candidates: list[File], photos: list[File], chosen: Chosen
) -> tuple[list[SideTable], list[str]]:
    """Return the tables that name some of the photos, and a note for each that cannot be read."""
    formats = Counter(stem_and_suffix(file.parts[-1])[1] for file in candidates)
    candidates = [
        file
        for file in candidates
        if formats[stem_and_suffix(file.parts[-1])[1]] <= _MOST_TABLES
        and not _GUESSES.search(file.parts[-1])
    ]
    if not candidates:
        return [], []
    finder, tables, notes, unread = Finder(photos), [], [], []
    for file in candidates:
        suffix = stem_and_suffix(file.parts[-1])[1]
        try:
            if suffix in TABLE_SUFFIXES and (table := read_side_table(file, finder, chosen)):
                tables.append(table)
                continue
        except FitgapError as error:
            if suffix != ".json":  # most JSON files are no table
                notes.append(f"A table is not used. {error}")
                continue
        if suffix in WORKBOOK_SUFFIXES or (suffix in (".json", ".txt") and _mentions(file, finder)):
            unread.append(file.path)
    if unread:
        notes.append(
            f"Not read: {some(unread, 3)}. If the labels are there, save them beside the images as "
            "a CSV file with the columns path and label."
        )
    return tables, notes


def read_side_table(file: File, finder: Finder, chosen: Chosen) -> SideTable | None:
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
    rows = [row for row in table.rows if row.path or row.label]
    fits = finder.find(rows, file.parts)
    located = [Located(file.path, row, found) for row, found in zip(rows, fits, strict=True)]
    return SideTable(table, located)


def named_table(name: str, files: list[File]) -> File | None:
    """Return the table that `--labels-from` names, inside the data or anywhere else."""
    inside = next((file for file in files if file.path == name), None)
    path = Path(name).expanduser()
    return inside or (File((path.name,), "", lambda: path) if path.is_file() else None)


def _mentions(file: File, finder: Finder) -> bool:
    """Whether the start of a list, or of another program's JSON, names several of the images."""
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
