"""Gives a job a folder of its own, without ever overwriting another's."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fitgap.errors import FitgapError, some
from fitgap.files import read_json, write_json
from fitgap.settings.checks import option
from fitgap.settings.commands import CrossValidated
from fitgap.settings.options import as_typed

RUNS = Path("runs")
SETTINGS = "settings.json"
_IRREPLACEABLE = ("model.keras", "outcomes", "search.log")
_MAY_CHANGE = ("out", "workers", "minutes", "trials")  # when a job carries on
_OWN_SETTING = {"study": "leave_one_out", "tune": "minutes"}


def dated(kind: str) -> Path:
    return RUNS / f"{datetime.now():%Y%m%d-%H%M%S}-{kind}"


@contextmanager
def claim_folder(settings: Any, default: Path) -> Iterator[Path]:
    """Yield an empty folder with the settings saved in it: `settings.out`, or one like `default`.

    If the job fails before it has made anything of value, the folder is left as it was found.
    """
    folder = _new_folder(default) if settings.out is None else Path(settings.out).expanduser()
    existed = settings.out is not None and folder.exists()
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
        save_settings(folder, settings)
        yield folder
    except BaseException:
        if not any((folder / name).exists() for name in _IRREPLACEABLE):
            shutil.rmtree(folder, ignore_errors=True)
            if existed:
                folder.mkdir(exist_ok=True)
        raise


@contextmanager
def resumable_folder(settings: CrossValidated, kind: str, last_file: str) -> Iterator[Path]:
    """The folder in which these settings were begun, or else a new one, locked.

    Args:
        last_file: what marks a job of this `kind` as finished.
    """
    if settings.out is None:
        unfinished = (f for f in sorted(RUNS.glob(f"*-{kind}*")) if not (f / last_file).exists())
        begun = next((f for f in unfinished if _holds(f, kind) and not _changes(f, settings)), None)
    else:
        begun = out if _holds(out := Path(settings.out).expanduser(), kind) else None
        if begun and (changes := _changes(begun, settings)):
            raise FitgapError(f"{begun} was begun with other settings: {some(changes)}.")
    if begun:
        with _locked(begun):
            yield begun
    else:
        with claim_folder(settings, dated(kind)) as folder, _locked(folder):
            yield folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise FitgapError(f"Another process is working in {folder}.") from error
    with lock:
        yield


def save_settings(folder: Path, settings: Any) -> None:
    write_json(folder / SETTINGS, _anchored(settings))


def _holds(folder: Path, kind: str) -> bool:
    return (folder / SETTINGS).is_file() and _OWN_SETTING[kind] in read_json(
        folder / SETTINGS, dict
    )


def _changes(folder: Path, settings: CrossValidated) -> list[str]:
    saved, wanted = read_json(folder / SETTINGS, type(settings)), _anchored(settings)
    names = (field.name for field in fields(saved) if field.name not in _MAY_CHANGE)
    return [
        f"{option(name)} was {'not given' if was is None else as_typed(was)}"
        for name in names
        if (was := getattr(saved, name)) != getattr(wanted, name)
    ]


def _anchored(settings: Any) -> Any:
    """With absolute paths, so that they mean the same from any working folder."""
    paths = {name: getattr(settings, name, None) for name in ("data", "splits", "image_root")}
    anchored = {
        name: type(path)(Path(path).expanduser().resolve())
        for name, path in paths.items()
        if path and not os.fspath(path).startswith("tfds:")
    }
    return replace(settings, **anchored)


def _new_folder(stem: Path) -> Path:
    for attempt in itertools.count(1):
        folder = stem if attempt == 1 else stem.with_name(f"{stem.name}-{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder
