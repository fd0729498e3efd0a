"""Float32 vectors in the cache, by key. Several runs can share them, and a kill does no harm."""

import sqlite3
from collections.abc import Sequence

import numpy as np

from fitgap.data.cache import cache_folder


class VectorCache:
    def __init__(self, name: str) -> None:
        self._database = sqlite3.connect(cache_folder() / f"{name}.sqlite", timeout=600)
        self._database.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)")

    def get(self, key: bytes) -> np.ndarray | None:
        row = self._database.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()
        return None if row is None else np.frombuffer(row[0], np.float32)

    def put(self, keys: Sequence[bytes], vectors: np.ndarray) -> None:
        rows = zip(keys, (vector.tobytes() for vector in vectors.astype(np.float32)), strict=True)
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    def close(self) -> None:
        self._database.close()
