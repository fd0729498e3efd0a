"""The commands as functions, for notebooks. Options are theirs: `--batch-size` is `batch_size`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from fitgap import settings
from fitgap.data.audit import Audit
from fitgap.errors import FitgapError
from fitgap.explain.explanation import Explanation
from fitgap.jobs.dispatch import run_job
from fitgap.jobs.saved_run import SavedRun
from fitgap.jobs.saved_settings import job_name, load_settings
from fitgap.jobs.staging import Data, Name, Network, data_path, with_network
from fitgap.scoring.suspects import LabelReview
from fitgap.serving.answers import Answers
from fitgap.settings.checks import Checked
from fitgap.settings.options import from_python
from fitgap.study.findings import Study

Run = SavedRun | Name


def audit(data: Data = None, **options: Any) -> Audit:
    """Show what is in the data: classes, splits, broken files, duplicates and leaks."""
    return _run(settings.AuditSettings, data=data_path(data), **options)


def train(data: Data = None, *, network: Network = None, **options: Any) -> SavedRun:
    """Train a classifier, measure its gap, and export it."""
    return _run(settings.TrainSettings, data=data_path(data), network=network, **options)


def compare(data: Data = None, *, network: Network = None, **options: Any) -> Study:
    """Find out which regularisers help."""
    return _run(settings.CompareSettings, data=data_path(data), network=network, **options)


def tune(data: Data = None, *, network: Network = None, **options: Any) -> SavedRun:
    """Find the best model for the data, and fit it."""
    return _run(settings.TuneSettings, data=data_path(data), network=network, **options)


def review(data: Data = None, **options: Any) -> LabelReview:
    """Find the labels that are probably wrong, and make a page on which to mend them."""
    return _run(settings.ReviewSettings, data=data_path(data), **options)


def explain(
    run: Run, other: Run | None = None, *, data: Data = None, **options: Any
) -> Explanation:
    """Show what the regularisers did to a run's weights."""
    folders = {"run": _folder(run), "other": other and _folder(other)}
    return _run(settings.ExplainSettings, **folders, data=data_path(data), **options)


def export(run: Run) -> Path:
    """Write the SavedModel of a run that has none, and return its folder."""
    return _run(settings.ExportSettings, run=_folder(run))


def predict(run: Run, images: Data | np.ndarray | list[Name], **options: Any) -> Answers:
    """Classify images with a run's model, and score it on those that have labels."""
    if isinstance(images, np.ndarray):
        images = images[None] if images.ndim == 2 or images.shape[2:] in ((3,), (4,)) else images
        images = {"x": images}
    names = tuple(map(data_path, images if isinstance(images, list) else [images]))
    return _run(settings.PredictSettings, run=_folder(run), images=names, **options)


def _run(kind: type[Checked], **options: Any) -> Any:
    if issubclass(kind, settings.DataSettings) and (config := options.pop("config", None)):
        saved = vars(load_settings(Path(config).expanduser(), kind))
        options = saved | {name: value for name, value in options.items() if value is not None}
    if issubclass(kind, settings.Recipe):
        options = with_network(options, has_workers=hasattr(kind, "workers"))
    if unknown := options.keys() - {field.name for field in fields(kind)}:
        raise FitgapError(f"{job_name(kind)} has no option {min(unknown)}.")
    given = {name for name, value in options.items() if value is not None}
    return run_job(from_python(kind, options), given)


def _folder(run: Run) -> Path:
    return run.folder if isinstance(run, SavedRun) else Path(run)
