"""What a user can choose. Each field is an option: `batch_size` is `--batch-size`."""

from fitgap.settings.commands import (
    AuditSettings,
    CompareSettings,
    ExplainSettings,
    ExportSettings,
    PredictSettings,
    ReviewSettings,
    ServeSettings,
    TrainSettings,
    TuneSettings,
    VersusSettings,
)
from fitgap.settings.data import DataSettings
from fitgap.settings.recipe import Recipe

__all__ = [
    "AuditSettings",
    "CompareSettings",
    "DataSettings",
    "ExplainSettings",
    "ExportSettings",
    "PredictSettings",
    "Recipe",
    "ReviewSettings",
    "ServeSettings",
    "TrainSettings",
    "TuneSettings",
    "VersusSettings",
]
