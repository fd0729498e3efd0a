"""The prepared store: each image decoded once, then memory-mapped from the cache.

Rows are only ever appended, and the index that makes them count is replaced last. So a killed
writer loses nothing, and a run that has the store mapped never sees its rows change.
"""

import math
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from filelock import FileLock

from fitgap.data.cache import cache_folder, cache_key
from fitgap.data.decoding import THUMBNAIL_SIDE, Framing, Shape, decode, ignoring_warnings
from fitgap.data.framing import USUAL_SIDE, choose_shape
from fitgap.data.levels import Levels, find_levels
from fitgap.data.parallel import decode_all
from fitgap.data.source import Entry, Skipped, Source
from fitgap.files import replacing
from fitgap.progress import progress_bar
from fitgap.settings import DataSettings

# Raise this whenever decoding or the search for duplicates would give another result.
STORE_VERSION = 2


class Rows:
    """Some rows of an array. Indexing reads only the rows asked for."""

    def __init__(self, array: "Images", rows: np.ndarray) -> None:
        self._array, self._rows = array, rows
        self.shape: tuple[int, ...] = (len(rows), *array.shape[1:])

    def __len__(self) -> int:
        return len(self._rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Have another process map the same file, instead of getting a copy of it."""
        if isinstance(self._array, np.memmap):
            return _mapped_rows, (self._array.filename, self._array.shape, self._rows)
        return Rows, (self._array, self._rows)

    def __getitem__(self, positions: int | slice | np.ndarray) -> np.ndarray:
        return np.asarray(self._array[self._rows[positions]])


Images = Rows | np.ndarray  # uint8 [n, h, w, 3]


class _Record(msgspec.Struct, array_like=True):
    key: str
    digest: str
    size: Shape


@dataclass(frozen=True)
class Prepared:
    """The readable images of a source, sorted by path."""

    folder: Path
    entries: list[Entry]
    images: Rows
    thumbnails: Rows
    digests: list[str]
    sizes: list[Shape]
    broken: list[Skipped]
    levels: Levels


def prepare(source: Source, settings: DataSettings, usual_side: int = USUAL_SIDE) -> Prepared:
    """Bring the source's store up to date, decoding only what is new or changed."""
    with ignoring_warnings():
        shape, levels = choose_shape(source, settings, usual_side), find_levels(source, settings)
        key = cache_key(STORE_VERSION, source.identity, shape, levels, settings.max_crop)
        folder = cache_folder() / key
        folder.mkdir(exist_ok=True)
        framing = Framing(shape, levels.deep_range, settings.max_crop)
        with FileLock(folder / "lock"):
            return _update(folder, source, framing, levels)


def _update(folder: Path, source: Source, framing: Framing, levels: Levels) -> Prepared:
    index = folder / "index.json"
    row_shapes = {
        folder / "pixels": (*framing.shape, 3),
        folder / "thumbnails": (THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3),
    }
    keys = [f"{entry.path}\n{entry.stamp}" for entry in source.entries]
    records = _load_records(index, row_shapes)
    if set(keys).isdisjoint(record.key for record in records):
        records = []
        for path in (index, *row_shapes):
            path.unlink(missing_ok=True)

    known = {record.key for record in records}
    missing = [position for position, key in enumerate(keys) if key not in known]
    decoder, broken = partial(decode, framing=framing, gain=levels.gain), []
    pixels_path, thumbnails_path = row_shapes
    with (
        pixels_path.open("ab") as pixels,
        thumbnails_path.open("ab") as thumbnails,
        progress_bar("Decoding", len(missing)) as advance,
    ):
        for file, row_shape in zip((pixels, thumbnails), row_shapes.values(), strict=True):
            file.truncate(len(records) * math.prod(row_shape))  # what a killed writer left
        for position, result in zip(missing, decode_all(source, missing, decoder), strict=True):
            advance()
            if isinstance(result, str):
                broken.append(Skipped(source.entries[position].path, result))
            else:
                pixels.write(result.pixels.data)
                thumbnails.write(result.thumbnail.data)
                records.append(_Record(keys[position], result.digest, result.size))
        for file in (pixels, thumbnails):
            file.flush()
            os.fsync(file.fileno())
    if len(broken) < len(missing):
        with replacing(index) as scratch:
            scratch.write_bytes(msgspec.json.encode(records))

    row_of = {record.key: row for row, record in enumerate(records)}
    positions = [position for position, key in enumerate(keys) if key in row_of]
    positions.sort(key=lambda position: source.entries[position].path)
    rows = np.array([row_of[keys[position]] for position in positions], int)
    images, thumbs = (Rows(_map(path, len(records), s), rows) for path, s in row_shapes.items())
    digests, sizes = [records[row].digest for row in rows], [records[row].size for row in rows]
    entries = [source.entries[position] for position in positions]
    return Prepared(folder, entries, images, thumbs, digests, sizes, broken, levels)


def _load_records(index: Path, row_shapes: dict[Path, tuple[int, int, int]]) -> list[_Record]:
    """The index, or nothing if a cleaner has been at the cache."""
    try:
        records = msgspec.json.decode(index.read_bytes(), type=list[_Record])
        rows = min(path.stat().st_size // math.prod(shape) for path, shape in row_shapes.items())
    except (FileNotFoundError, msgspec.DecodeError):
        return []
    return records if rows >= len(records) else []


def _map(path: Path, count: int, row_shape: tuple[int, ...]) -> np.ndarray:
    shape = (count, *row_shape)
    return np.memmap(path, np.uint8, "r", shape=shape) if count else np.empty(shape, np.uint8)


def _mapped_rows(path: Path, shape: tuple[int, ...], rows: np.ndarray) -> Rows:
    return Rows(_map(path, shape[0], shape[1:]), rows)
