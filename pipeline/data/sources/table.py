"""A CSV or TSV of paths and labels, as spreadsheets save it."""

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

import charset_normalizer

from fitgap.data.decoding import IMAGE_SUFFIXES
from fitgap.data.source import Entry, Source, file_stamp, split_role, unlabelled_note
from fitgap.data.sources.containers import split_path
from fitgap.errors import FitgapError, some
from fitgap.files import unguard_cell
from fitgap.settings import DataSettings

SUFFIXES = (".csv", ".tsv", ".txt")
MAX_TABLE_BYTES = 500 * 10**6

# Usual headers for each column, best first, without case, spaces or punctuation.
_HEADERS = {
    "path": "path filepath imagepath imgpath filename file imagename imagefile image img fname "
    "imageid id name",
    "label": "label labels class classname category target y",
    "split": "split set subset partition",
    "group": "group groupid patient patientid subject subjectid video videoid",
}
_HEADER_SEARCH_ROWS = 50
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")

Row = dict[str, str]


def open_table(path: Path, settings: DataSettings) -> Source:
    chosen = {
        "path": settings.path_column,
        "label": settings.label_column,
        "group": settings.group_column,
    }
    root = Path(settings.image_root or path.parent).expanduser()
    rows = list(read_rows(path, chosen))
    files = _locate([row["path"] for _, row in rows], root)
    if not any(file.is_file() for file in files):
        example = f", such as {files[0]}" if files else ""
        raise FitgapError(
            f"{path} names no file that exists{example}. "
            "--image-root gives the folder that its paths start from."
        )

    found: dict[str, tuple[Entry, Path]] = {}
    repeats: dict[str, int] = {}
    unlabelled = 0
    for (line, row), file in zip(rows, files, strict=True):
        if not row["label"]:
            unlabelled += 1
            continue
        if not row["path"]:
            raise FitgapError(f"{path}, line {line}: the label {row['label']!r} has no path.")
        name = "/" * row["path"].startswith("/") + "/".join(split_path(row["path"]))
        # A file listed again becomes a copy, so a clash of label or split is treated as any other.
        repeats[name] = repeats.get(name, 0) + 1
        name += f" ({repeats[name]})" if repeats[name] > 1 else ""
        split, group = row.get("split", "").lower(), _plain_number(row.get("group", ""))
        found[name] = Entry(name, _plain_number(row["label"]), file_stamp(file), split, group), file
    entries = [entry for entry, _ in found.values()]
    _check_split_names(path, {entry.split for entry in entries})
    paths = [file for _, file in found.values()]
    return Source(
        identity=f"{path.resolve()} {root.resolve()}",
        entries=entries,
        read=lambda positions: [paths[position] for position in positions],
        notes=[unlabelled_note(unlabelled, path.name)] if unlabelled else [],
    )


def read_rows(path: Path, chosen: Mapping[str, str | None]) -> Iterator[tuple[int, Row]]:
    """Yield the line number and the cells of each row below the header, by column role.

    Args:
        chosen: the header of a role's column, where the user has named it.
    """
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise FitgapError(f"{path} is past the limit for a table: {MAX_TABLE_BYTES:,} bytes.")
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1).best()
    if text is None:
        raise FitgapError(f"{path} is not text. Save it as CSV, in UTF-8.")
    try:
        yield from _rows_below_header(path, str(text), chosen)
    except csv.Error as error:
        raise FitgapError(f"{path} is not a valid CSV file: {error}.") from error


def _rows_below_header(
    path: Path, text: str, chosen: Mapping[str, str | None]
) -> Iterator[tuple[int, Row]]:
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        for header in islice(reader, _HEADER_SEARCH_ROWS):
            columns = _match_columns(header, chosen)
            if {"path", "label", *(role for role in chosen if chosen[role])} <= columns.keys():
                for cells in reader:
                    if any(map(str.strip, cells[len(header) :])):
                        raise FitgapError(
                            f"{path}, line {reader.line_num}: more cells than the header has. "
                            f"Put quotes around a value that holds {separator!r}."
                        )
                    cells += [""] * (len(header) - len(cells))
                    row = {role: unguard_cell(cells[at].strip()) for role, at in columns.items()}
                    if (row["path"] or row["label"]) and cells != header:
                        yield reader.line_num, row
                return
    wanted = [chosen.get("path") or "path", chosen.get("label") or "label", chosen.get("group")]
    raise FitgapError(
        f"{path} has no header row with the columns {some(filter(None, wanted))}. "
        "Add one, or name its columns with --path-column and --label-column."
    )


def _match_columns(header: list[str], chosen: Mapping[str, str | None]) -> dict[str, int]:
    cells = [_simplify(cell) for cell in header]
    taken = {_simplify(name) for name in chosen.values() if name}
    columns = {}
    for role, usual in _HEADERS.items():
        name = chosen.get(role)
        names = [_simplify(name)] if name else [n for n in usual.split() if n not in taken]
        if matches := [cells.index(name) for name in names if name in cells]:
            columns[role] = matches[0]
    return columns


def _simplify(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


def _plain_number(cell: str) -> str:
    """1.0 is how pandas and some spreadsheets write 1."""
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(cell)) else cell


def _locate(names: list[str], root: Path) -> list[Path]:
    """The file that each name means. A bare id means the image of that name."""
    paths = [root / name.replace("\\", "/") for name in names]
    by_id = {
        str(file.with_suffix("")): file
        for folder in {path.parent for path in paths if path.suffix.lower() not in IMAGE_SUFFIXES}
        if os.path.isdir(folder)  # noqa: PTH112 (false, not an error, for an impossible name)
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in IMAGE_SUFFIXES
    }
    return [by_id.get(str(path), path) for path in paths]


def _check_split_names(path: Path, names: set[str]) -> None:
    if not any(not name or split_role(name) == "train" for name in names) and names:
        raise FitgapError(
            f"{path} has no training rows: its split column holds {some(sorted(names))}. "
            "Use train, val and test, or remove the column."
        )
