"""Where prepared images and scratch copies live."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    folder = Path(os.environ.get("FITGAP_CACHE") or platformdirs.user_cache_dir("fitgap"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder
