"""Gives a job a folder of its own, without ever overwriting another's."""

import itertools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from fitgap.errors import FitgapError
from fitgap.files import write_json

RUNS = Path("runs")
SETTINGS = "settings.json"
_IRREPLACEABLE = ("model.keras", "result.json")


@contextmanager
def claim_folder(out: Path | None, kind: str, settings: object) -> Iterator[Path]:
    """Yield an empty folder with the settings saved in it.

    If the job fails before it has made anything of value, the folder is left as it was found.
    """
    folder = _new_folder(kind) if out is None else Path(out).expanduser()
    existed = out is not None and folder.exists()
    try:
        if existed and any(folder.iterdir()):
            raise FileExistsError
        folder.mkdir(parents=True, exist_ok=True)
        (folder / SETTINGS).touch(exist_ok=False)  # of two jobs that race here, one wins
    except (FileExistsError, NotADirectoryError) as error:
        raise FitgapError(
            f"--out {folder} already exists and is not an empty folder. Choose another."
        ) from error
    try:
        write_json(folder / SETTINGS, settings)
        yield folder
    except BaseException:
        if not any((folder / name).exists() for name in _IRREPLACEABLE):
            shutil.rmtree(folder, ignore_errors=True)
            if existed:
                folder.mkdir(exist_ok=True)
        raise


def _new_folder(kind: str) -> Path:
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{kind}"
    for attempt in itertools.count(1):
        folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder
