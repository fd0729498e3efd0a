"""Where prepared images and scratch copies live."""

import hashlib
import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return the user's cache folder, which is made if need be."""
    folder = Path(os.environ.get("FITGAP_CACHE") or platformdirs.user_cache_dir("fitgap"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cache_key(*inputs: object) -> str:
    """Return a short name for something that is computed from `inputs`."""
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:24]
