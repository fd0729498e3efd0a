"""A job's settings in its folder, and how they differ from those given now."""

import os
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from fitgap.errors import FitgapError
from fitgap.files import read_json, write_json
from fitgap.settings import CompareSettings, DataSettings, TuneSettings
from fitgap.settings.checks import option
from fitgap.settings.options import as_typed
from fitgap.settings.strengths import AUTO_FLIP, with_flip

_MAY_CHANGE = ("out", "workers", "ray", "minutes", "trials")  # when a job carries on
_BEFORE_THE_OPTION = {"max_crop": 1.0, "stretch": False, "groups": "none"}
_BEFORE_BUDGETS = {"folds": 5, "repeats": 2}  # the defaults of a study
_PATHS = (
    "data",
    "splits",
    "corrections",
    "image_root",
    "network",
    "backbone",
    "run",
    "other",
    "old",
    "new",
)


def save_settings(folder: Path, settings: Any) -> None:
    """Write a job's settings in its folder, with absolute paths."""
    write_json(
        _file(folder, type(settings)),
        {"job": job_name(type(settings)), **vars(_anchored(settings))},
    )


def load_settings[Settings](path: Path, kind: type[Settings]) -> Settings:
    """Read settings from a file or a job's folder, less whatever says where it ran."""
    file = _file(path, kind) if path.is_dir() else path
    if not file.is_file():
        raise FitgapError(f"There is no file of settings at {file}.")
    saved = read_json(file, dict)
    if saved.get("job", job_name(kind)) != job_name(kind):
        raise FitgapError(f"{file} holds the settings of {saved['job']}, not of {job_name(kind)}.")
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    if unknown := saved.keys() - names - {"job"}:
        raise FitgapError(f"{file} has a setting that {job_name(kind)} does not: {min(unknown)}.")
    local = dict.fromkeys(names & {"out", "workers", "ray"})
    return replace(read_settings(file, kind), **local)  # type: ignore[type-var]


def read_settings[Settings](file: Path, kind: type[Settings]) -> Settings:
    """Read a file of settings. One that a job saved before an option existed keeps the old way."""
    return replace(read_json(file, kind), **_unsaid(file, kind))  # type: ignore[type-var]


def as_begun[Settings](folder: Path, settings: Settings) -> Settings:
    """Return `settings`, with whatever the job in `folder` has settled since it was given them."""
    file = _file(folder, type(settings))
    saved: Any = read_settings(file, type(settings))
    given: Any = settings
    settled = {
        name: earlier
        for name, earlier in _unsaid(file, type(settings)).items()
        if getattr(given, name) == getattr(type(given), name)
    }
    augment = getattr(given, "augment", ())
    if AUTO_FLIP in augment and saved.augment in (
        with_flip(augment, True),
        with_flip(augment, False),
    ):
        settled["augment"] = saved.augment
        if "flip" not in saved.augment and not saved.test_flips:  # they went with the flips
            settled["test_flips"] = False
    return replace(given, **settled)


def _unsaid(file: Path, kind: type) -> dict[str, Any]:
    saved = read_json(file, dict)
    if "job" not in saved or not issubclass(kind, DataSettings):  # a user's own file, or no data
        return {}
    unsaid = {name: value for name, value in _BEFORE_THE_OPTION.items() if name not in saved}
    if kind is CompareSettings and "budget" not in saved:
        unsaid |= dict(_BEFORE_BUDGETS.items() & {(n, saved[n]) for n in _BEFORE_BUDGETS})
    if kind is TuneSettings and "corrections" not in saved and saved["folds"] == 5:
        unsaid["folds"] = 5  # its default
    return unsaid


def was_begun_in(folder: Path, settings: Any) -> bool:
    """Say whether a job of this kind was begun there."""
    file = _file(folder, type(settings))
    try:
        return file.is_file() and read_json(file, dict).get("job") == job_name(type(settings))
    except FitgapError:  # somebody else's file of that name
        return False


def changes(folder: Path, settings: Any) -> list[str]:
    """Name the settings that differ from those with which the job in `folder` was begun."""
    saved, wanted = (
        _anchored(load_settings(folder, type(settings))),
        _anchored(as_begun(folder, settings)),
    )
    names = (field.name for field in fields(saved) if field.name not in _MAY_CHANGE)
    return [
        f"{option(name)} was {'not given' if was is None else as_typed(was)}"
        for name in names
        if (was := getattr(saved, name)) != getattr(wanted, name)
    ]


def job_name(kind: type) -> str:
    """Return the command that a class of settings is for."""
    return kind.__name__.removesuffix("Settings").lower()


def _file(folder: Path, kind: type) -> Path:
    """A search leaves settings.json to the run that it ends with."""
    return folder / ("search.json" if kind is TuneSettings else "settings.json")


def _anchored(settings: Any) -> Any:
    """With absolute paths, so that they mean the same from any working folder."""
    given = {name: getattr(settings, name, None) for name in _PATHS}
    anchored = {
        name: type(path)(Path(path).expanduser().resolve())
        for name, path in given.items()
        if path and os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111
    }
    return replace(settings, **anchored)
