"""The settings of each command."""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from fitgap.settings.data import DataSettings
from fitgap.settings.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class AuditSettings(DataSettings):
    """Show what is in the data: classes, splits, broken files, duplicates and leaks."""

    out: Path | None = None
    """Folder for the results. Default: a new one under runs/."""


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Recipe, DataSettings):
    """Train a classifier, measure its gap, and export it."""

    out: Path | None = None
    """The run's own folder. Default: a new one under runs/."""


@dataclass(frozen=True)
class ExportSettings:
    """Write the SavedModel of a run that has none, such as one trained on JAX."""

    run: Positional[Path]
    """The run's folder."""
