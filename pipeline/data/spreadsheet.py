"""Reads a CSV or TSV as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Set
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer

from fitgap.data.columns import HEADERS, Chosen, match_columns
from fitgap.errors import FitgapError, some
from fitgap.files import unguard_cell

MAX_TABLE_BYTES = 500 * 10**6

_HEADER_SEARCH_ROWS = 50


class Sheet(NamedTuple):
    """A table as text. Each row has its line number, and a cell for each column."""

    name: str
    header: list[str]
    rows: list[tuple[int, list[str]]]

    def column(self, at: int) -> list[str]:
        return [cells[at] for _, cells in self.rows]


def read_table(
    path: Path, chosen: Chosen, needed: Set[str] = frozenset({"path", "label"})
) -> tuple[dict[str, str], list[tuple[int, dict[str, str]]]]:
    """Return each column's role, if any, and each row's line number with its cells by role.

    Args:
        needed: the roles that must have a column.
    """
    check_size(str(path), path.stat().st_size)
    sheet = parse_csv(str(path), path.read_bytes(), chosen)
    roles = {found[0]: role for role, found in match_columns(sheet.header, chosen).items()}
    if not needed <= set(roles.values()):
        wanted = [chosen.get(role) or role for role in HEADERS if role in needed]
        raise FitgapError(f"{path} has no header row with the columns {some(wanted)}.")
    columns = {name: roles.get(at, "") for at, name in enumerate(sheet.header) if name}
    return columns, [(line, {roles[at]: cells[at] for at in roles}) for line, cells in sheet.rows]


def check_size(name: str, size: int) -> None:
    """Refuse a table that is too large to hold in memory."""
    if size > MAX_TABLE_BYTES:
        raise FitgapError(f"{name} is past the limit for a table: {MAX_TABLE_BYTES:,} bytes.")


def parse_csv(name: str, content: bytes, chosen: Chosen, limit: int | None = None) -> Sheet:
    """Find the header, and read up to `limit` rows below it."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1).best()
    if text is None:
        raise FitgapError(f"{name} is not text. Save it as CSV, in UTF-8.")
    lines = io.StringIO(str(text), newline="")

    def rows(separator: str) -> Any:
        lines.seek(0)
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)

    try:
        best, separator, above = (0, 0, False), ",", 0
        for tried in ",;\t|":
            for number, row in enumerate(islice(rows(tried), _HEADER_SEARCH_ROWS)):
                if (fit := _fit_as_header(row, chosen)) > best:
                    best, separator, above = fit, tried, number
            if best[0] >= 2:
                break
        reader = rows(separator)
        header: list[str] = next(islice(reader, above, None), [])
        body = list(islice(_body(name, reader, header), limit))
    except csv.Error as error:
        raise FitgapError(f"{name} is not a valid CSV file: {error}.") from error
    return Sheet(name, [cell.strip() for cell in header], body)


def _fit_as_header(row: list[str], chosen: Chosen) -> tuple[int, int, bool]:
    """A title line can pass for a lone path column, so a row with more in it is preferred."""
    roles = match_columns(row, chosen).keys()
    named = sum(role in roles for role in chosen if chosen[role])
    return len(roles & {"path", "label"}), named, sum(map(bool, row)) > 1


def _body(name: str, reader: Any, header: list[str]) -> Iterator[tuple[int, list[str]]]:
    separator, line = reader.dialect.delimiter, reader.line_num
    for cells in reader:
        start, line = line + 1, reader.line_num
        swallowed = (text for cell in cells for text in cell.splitlines()[1:])
        if line > start and any(
            _looks_like_row(text, separator, len(header)) for text in swallowed
        ):
            raise FitgapError(
                f"{name}, line {start}: a quote is never closed, and hides later rows."
            )
        if any(map(str.strip, cells[len(header) :])):
            raise FitgapError(
                f"{name}, line {start}: more cells than the header has. "
                f"Put quotes around a value that holds {separator!r}."
            )
        cells += [""] * (len(header) - len(cells))
        if cells != header and any(map(str.strip, cells)):
            yield start, [unguard_cell(cell.strip()) for cell in cells[: len(header)]]


def _looks_like_row(text: str, separator: str, width: int) -> bool:
    cells = text.split(separator)
    return len(cells) == width and any(re.search(r"\w[./]\w|\d\d", cell) for cell in cells)
