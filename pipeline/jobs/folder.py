"""Gives a job a folder of its own: a new one, or the one in which the same job was begun."""

import itertools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fitgap.errors import FitgapError, some
from fitgap.files import SCRATCH_PREFIX, recording
from fitgap.jobs.saved_settings import changes, save_settings, was_begun_in
from fitgap.settings import Recipe

RUNS = Path("runs")
CHECKPOINT, JOURNAL, NETWORK = "checkpoint.npz", "search.log", "network.keras"
SEARCH_RESULT = "tune.json"
UNFINISHED = "unfinished"  # an empty file, in a job that has no checkpoint to show it
_LOCK = ".lock"
_SCRATCH = f"{SCRATCH_PREFIX}*"  # what `replacing` leaves when it is killed
_IRREPLACEABLE = ("model.keras", CHECKPOINT, "outcomes", JOURNAL)


def dated(kind: str) -> Path:
    """Return the default folder for a job of this kind that begins now."""
    return RUNS / f"{datetime.now():%Y%m%d-%H%M%S}-{kind}"


def is_finished(folder: Path, last_file: str) -> bool:
    """Say whether a job has written its last file, and has no training left to do."""
    is_under_way = any((folder / name).exists() for name in (CHECKPOINT, UNFINISHED))
    return (folder / last_file).exists() and not is_under_way


def unfinished(settings: Any, kind: str, last_file: str) -> Path | None:
    """Return any folder named by `dated(kind)` that has these settings, and is not finished."""
    begun = (f for f in sorted(RUNS.glob(f"*-{kind}*")) if not is_finished(f, last_file))
    return next((f for f in begun if was_begun_in(f, settings) and not changes(f, settings)), None)


@contextmanager
def claim_folder(settings: Any, default: Path, begun: Path | None = None) -> Iterator[Path]:
    """Yield a locked folder with the settings in it: `out`, or `begun`, or one like `default`.

    If the job fails before it has made anything of value, the folder is left as it was found.
    """
    chosen = begun if settings.out is None else Path(settings.out).expanduser()
    existed = chosen is not None and chosen.exists()
    folder = chosen or _new_folder(default)
    _check_is_free(folder, settings)  # before the lock leaves a file in it
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder), recording() as written:
        _check_is_free(folder, settings)
        for leftover in folder.glob(_SCRATCH):
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        is_new = not was_begun_in(folder, settings)
        try:
            if is_new:
                save_settings(folder, settings)
            yield folder
        except BaseException as error:
            if any((folder / name).exists() for name in _IRREPLACEABLE):
                if isinstance(error, KeyboardInterrupt | OSError):
                    error.add_note(f"To carry on, run the same command with --out {folder}")
            elif is_new:
                _undo(folder, written, keep_folder=existed)
            raise


def _undo(folder: Path, written: set[Path], keep_folder: bool) -> None:
    """Remove what a job wrote. If anything else has been put there, all of it stays."""
    folder = folder.resolve()
    files = {file for file in written | {folder / _LOCK} if file.is_relative_to(folder)}
    ours = {path for file in files for path in (file, *file.parents)}
    present = sorted(folder.rglob("*"), reverse=True)
    if ours.issuperset(present):
        with suppress(OSError):  # the job's own failure is the one to report
            for path in present if keep_folder else [*present, folder]:
                path.rmdir() if path.is_dir() else path.unlink()


def _check_is_free(folder: Path, settings: Any) -> None:
    if isinstance(settings, Recipe) and was_begun_in(folder, settings):  # only training carries on
        if differences := changes(folder, settings):
            raise FitgapError(
                f"{folder} already exists, with other settings: {some(differences)}. "
                "Give the same ones to carry on, or choose another --out."
            )
    elif folder.is_file() or {*folder.glob("*")} - {folder / _LOCK, *folder.glob(_SCRATCH)}:
        raise FitgapError(
            f"--out {folder} already exists and is not an empty folder. Choose another."
        )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout as error:
        raise FitgapError(f"Another process is working in {folder}.") from error
    with lock:
        yield


def _new_folder(stem: Path) -> Path:
    for attempt in itertools.count(1):
        folder = stem if attempt == 1 else stem.with_name(f"{stem.name}-{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder
