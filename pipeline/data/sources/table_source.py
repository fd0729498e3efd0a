"""The images that a table of paths and labels names."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from fitgap.data.columns import Chosen, match_columns
from fitgap.data.decoding import IMAGE_SUFFIXES
from fitgap.data.naming import stem_and_suffix
from fitgap.data.source import Entry, Skipped, Source, file_stamp, is_training, unlabelled_note
from fitgap.data.sources.containers import File, is_junk, reader, split_path
from fitgap.data.sources.sifting import TABLE_SUFFIXES, sift
from fitgap.data.sources.table_cells import several_labels_notes
from fitgap.data.sources.table_paths import Finder
from fitgap.data.sources.table_rows import LabelTable, Row, chosen_columns, interpret
from fitgap.data.spreadsheet import check_size, parse_sheet
from fitgap.errors import FitgapError, some
from fitgap.settings import DataSettings

SUFFIXES = (*TABLE_SUFFIXES, ".txt")


def open_table(path: Path, settings: DataSettings, for_training: bool) -> Source:
    """Open the table that was given as `--data`."""
    table = _read(path, chosen_columns(settings), for_training)
    root = Path(settings.image_root or path.parent).expanduser()
    rows = [row._replace(fits=_at_written_path(row.path, root)) for row in table.rows]
    if not all(row.fits for row in rows):
        searched = Finder(sift(list(_files_below(root))).photos).locate(rows, (path.name,))
        rows = [row if row.fits else found for row, found in zip(rows, searched, strict=True)]
    if not any(row.fits for row in rows):
        example = f", such as {root / rows[0].path}" if rows else ""
        raise FitgapError(
            f"{path} names no file that exists{example}. --image-root gives the folder that holds "
            "the images, and --path-column the column that names them."
        )
    check_names_fit_once(rows, root)
    entries, used, notes = tabulate(rows, for_training)
    return Source(
        identity=f"{path.resolve()} {root.resolve()}",
        entries=entries,
        read=reader(used),
        notes=notes + table.column_notes(),
        reading=f"classes from the table's {table.label_source}",
        left_out=_neighbours(row.file for row in rows if row.file),
    )


def tabulate(rows: list[Row], for_training: bool) -> tuple[list[Entry], list[File], list[str]]:
    """Return the entries that the rows make, the file of each, and notes on the rows."""
    entries, files = [], []
    repeats: Counter[str] = Counter()
    unlabelled: Counter[str] = Counter()
    for row in rows:
        if for_training and not row.label:
            unlabelled[Path(row.table).name] += 1
            continue
        if not row.path:
            raise FitgapError(f"{row.table}, line {row.line}: the label {row.label!r} has no path.")
        name = "/".join(split_path(row.path))
        if row.path.startswith("/"):
            name = f"/{name}"
        # A file listed again becomes a copy, so a clash of label or split is treated as any other.
        repeats[name] += 1
        if repeats[name] > 1:
            name += f" ({repeats[name]})"
        file = row.file or _no_file(row.fits)
        entries.append(Entry(name, row.label, file.stamp, row.split, row.group, row.tags))
        files.append(file)
    splits = {entry.split for entry in entries}
    if for_training and splits and not any(map(is_training, splits)):
        raise FitgapError(
            f"{rows[0].table} has no training rows: its splits are {some(sorted(splits))}. "
            "Use train, val and test, or remove the column."
        )
    notes = [unlabelled_note(count, name) for name, count in unlabelled.items()]
    return entries, files, notes + several_labels_notes([entry.label for entry in entries])


def check_names_fit_once(rows: list[Row], root: Path) -> None:
    """Refuse a table in which many names fit several files. A few such rows are only skipped."""
    unsure = [row for row in rows if len(row.fits) > 1]
    if len(unsure) <= len(rows) / 5:
        return
    row = unsure[0]
    first, second, *_ = row.fits
    advice = "Write each file's folder and extension in the table."
    pairs = enumerate(zip(first.folder, second.folder, strict=False))
    fork = next((depth for depth, (ours, theirs) in pairs if ours != theirs), None)
    if fork is not None and root.is_dir():
        folder = shlex.quote(str(root.joinpath(*first.parts[: fork + 1])))
        data = shlex.quote(row.table if Path(row.table).is_file() else str(root / row.table))
        advice += f" Or, if one folder is meant, give it: --data {data} --image-root {folder}"
    raise FitgapError(
        f"{row.table}, line {row.line}: {row.path} fits both {first.path} and {second.path}, and "
        f"{len(unsure):,} rows in all fit several files. {advice}"
    )


def _read(path: Path, chosen: Chosen, for_training: bool) -> LabelTable:
    check_size(str(path), path.stat().st_size)
    sheet = parse_sheet(str(path), path.read_bytes(), chosen)
    matches = match_columns(sheet.header, chosen)
    needed = ["path", *filter(chosen.get, chosen)] if for_training else ["path"]
    if absent := [chosen[role] or role for role in dict.fromkeys(needed) if role not in matches]:
        found = f" It begins: {some(sheet.header)}." if sheet.header else ""
        raise FitgapError(
            f"{path} has no header row with the column {some(absent)}.{found} "
            "Add one, or name its columns with --path-column and --label-column."
        )
    table = interpret(sheet, chosen, matches["path"][0])
    if for_training and not table.label_source:
        raise FitgapError(
            f"{path} has no column with a usual name for labels. {table.label_advice()}"
        )
    return table


def _at_written_path(written: str, root: Path) -> list[File]:
    file = _file(split_path(written), root / written.replace("\\", "/"))
    return [] if file.stamp == "unreadable" else [file]


def _file(parts: tuple[str, ...], path: Path) -> File:
    stamp = file_stamp(path) if os.path.isfile(path) else "unreadable"  # noqa: PTH113 (no errors)
    return File(parts, stamp, partial(Path, path))


def _no_file(fits: Sequence[File]) -> File:
    """A stand-in that fails to be read, so that the row is skipped with the reason."""
    reason = f"it fits {some(file.path for file in fits[:3])}" if fits else "no such file"
    return File((), "unreadable", partial(LookupError, reason))


def _files_below(root: Path) -> Iterator[File]:
    """Unlike a folder given as `--data`, this one may hold much else, and some of it private."""
    seen = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        real = Path(folder).resolve()
        subfolders[:] = sorted(
            name for name in subfolders if real not in seen and not is_junk(name)
        )
        if real not in seen:
            above = split_path(os.path.relpath(folder, root))
            yield from (_file((*above, *split_path(n)), Path(folder, n)) for n in sorted(names))
        seen.add(real)


def _neighbours(named: Iterable[File]) -> list[Skipped]:
    """The images that share a folder with those that are named, and have no row themselves."""
    paths = {str(file.read()) for file in named}
    return [
        Skipped(split_path(name)[-1], "named in no row of the table")
        for folder in sorted({os.path.dirname(path) for path in paths})  # noqa: PTH120 (quicker)
        for name in sorted(os.listdir(folder or "."))  # noqa: PTH208
        if stem_and_suffix(name)[1] in IMAGE_SUFFIXES and not is_junk(name)
        if os.path.join(folder, name) not in paths  # noqa: PTH118
    ]
