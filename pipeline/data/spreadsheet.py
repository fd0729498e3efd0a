"""Reads a table's file as text: CSV as spreadsheets save it, or JSON as labelling tools do."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import charset_normalizer
import msgspec

from fitgap.data.columns import Chosen, match_columns
from fitgap.errors import FitgapError
from fitgap.files import unguard_cell

MAX_TABLE_BYTES = 500 * 10**6

_HEADER_SEARCH_ROWS = 50

Record = dict[str, Any]


class Sheet(NamedTuple):
    """A table as text. Each row has its line number, and a cell for each column."""

    name: str
    header: list[str]
    rows: list[tuple[int, list[str]]]

    def column(self, at: int | None) -> list[str]:
        """Return the cells of a column, or empty ones if there is no such column."""
        return ["" if at is None else cells[at] for _, cells in self.rows]


def parse_sheet(name: str, content: bytes, chosen: Chosen, limit: int | None = None) -> Sheet:
    """Read up to `limit` rows of a table, in the format that its name gives."""
    check_size(name, len(content))
    if name.lower().endswith((".json", ".jsonl")):
        return _parse_json(name, content, limit)
    return parse_csv(name, content, chosen, limit)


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


def _parse_json(name: str, content: bytes, limit: int | None) -> Sheet:
    """Read records, such as Hugging Face's metadata.jsonl or Label Studio's exports."""
    try:
        if name.lower().endswith(".jsonl"):
            records = msgspec.json.Decoder(Record).decode_lines(content)
        else:
            records = msgspec.json.decode(content, type=list[Record])
        records = [row for record in records[:limit] for row in _flattened(record)]
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FitgapError(f"{name} is not a list of JSON records, in UTF-8: {error}.") from error
    header = list(dict.fromkeys(key for record in records for key in record))
    cells = ([_as_cell(record.get(key)) for key in header] for record in records)
    return Sheet(name, header, list(enumerate(cells, start=1)))


class _Value(msgspec.Struct):
    choices: list[str] = []


class _Result(msgspec.Struct):
    from_name: str = "choice"
    value: _Value = msgspec.field(default_factory=_Value)


class _Annotation(msgspec.Struct):
    result: list[_Result] = []
    was_cancelled: bool = False


def _flattened(record: Record) -> list[Record]:
    """A Label Studio task becomes a row for each annotation, as in its own CSV export."""
    if not isinstance(record.get("data"), dict) or "annotations" not in record:
        return [record]
    rows = []
    for annotation in msgspec.convert(record["annotations"], list[_Annotation]):
        answers = {r.from_name: r.value.choices for r in annotation.result if r.value.choices}
        if len(answers) == 1:  # whatever the question was called, its answer is the label
            answers["label"] = next(iter(answers.values()))
        if answers and not annotation.was_cancelled:
            rows.append(record["data"] | answers)
    return rows or [record["data"]]


def _as_cell(value: Any) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else msgspec.json.encode(value).decode()
