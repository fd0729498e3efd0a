"""Writing JSON and CSV files so that they are never seen half written."""

import csv
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import msgspec

from fitgap.errors import FitgapError

FORMAT_VERSION = 1
SCRATCH_PREFIX = ".fitgap-draft-"

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


_written: ContextVar[set[Path]] = ContextVar("written")


@contextmanager
def recording() -> Iterator[set[Path]]:
    """Yield a set that gathers the files written in the block, so that they can be told apart."""
    token = _written.set(written := set[Path]())
    try:
        yield written
    finally:
        _written.reset(token)


def recorded(path: Path) -> Path:
    """Return `path`, having noted it as a file that fitgap writes. `replacing` does so itself."""
    _written.get(set()).add(path.resolve())
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` once the block has succeeded."""
    scratch = path.with_name(f"{SCRATCH_PREFIX}{os.getpid()}-{path.name}")
    try:
        yield scratch
        scratch.replace(recorded(path))
    finally:
        shutil.rmtree(scratch) if scratch.is_dir() else scratch.unlink(missing_ok=True)


def write_json(path: Path, record: object) -> None:
    """Save a dataclass or dict, with `format_version` added."""
    fields = msgspec.to_builtins(record, enc_hook=os.fspath)
    encoded = msgspec.json.encode({"format_version": FORMAT_VERSION, **fields})
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.format(encoded) + b"\n")


def read_json[Record](path: Path, kind: type[Record]) -> Record:
    """Load what `write_json` saved from a `kind`."""
    try:
        fields = msgspec.json.decode(path.read_bytes(), type=dict)
        if fields.pop("format_version", 0) > FORMAT_VERSION:
            raise FitgapError(f"{path} was written by a newer fitgap. Upgrade to open it.")
        return msgspec.convert(fields, kind, dec_hook=lambda build, value: build(value))
    except msgspec.DecodeError as error:
        raise FitgapError(f"{path} is damaged: {error}") from error


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Save a table whose text stays text in a spreadsheet."""
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(guard_cell, row) for row in [header, *rows])


def guard_cell(cell: object) -> object:
    """Return a cell that a spreadsheet will not run as a formula."""
    risky = isinstance(cell, str) and cell.startswith(_FORMULA_STARTS)
    return f"'{cell}" if risky and not _NUMBER.fullmatch(str(cell)) else cell


def unguard_cell(cell: str) -> str:
    """Undo what `write_csv` did to a cell."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell
