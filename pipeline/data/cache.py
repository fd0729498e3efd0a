"""The user's cache: where it is, how things in it are named, and a table of vectors by key."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import platformdirs


def cache_folder() -> Path:
    """Return the user's cache folder, which is made if need be."""
    folder = Path(os.environ.get("FITGAP_CACHE") or platformdirs.user_cache_dir("fitgap"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cache_key(*inputs: object) -> str:
    """Return a short name for something that is computed from `inputs`."""
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:24]


@contextmanager
def open_vectors(name: str) -> Iterator["VectorCache"]:
    """Open a table of float32 vectors. Several runs can share it, and a kill does no harm."""
    file = cache_folder() / f"{name}.sqlite"
    try:
        with closing(sqlite3.connect(file, timeout=600)) as database:
            yield VectorCache(database)
    except sqlite3.Error as error:
        raise OSError(f"The cache {file} cannot be used: {error}. It is safe to delete.") from error


class VectorCache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._database.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)")

    def get(self, key: bytes) -> np.ndarray | None:
        row = self._database.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()
        return None if row is None else np.frombuffer(row[0], np.float32)

    def put(self, keys: Sequence[bytes], vectors: np.ndarray) -> None:
        rows = zip(keys, (vector.tobytes() for vector in vectors.astype(np.float32)), strict=True)
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
