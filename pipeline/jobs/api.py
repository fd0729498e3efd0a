"""The commands as functions, for notebooks. Options are theirs: `--batch-size` is `batch_size`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fitgap import settings
from fitgap.data.audit import Audit
from fitgap.errors import FitgapError
from fitgap.explain.explanation import Explanation
from fitgap.explain.reasons import Reasons
from fitgap.jobs.dispatch import run_job
from fitgap.jobs.saved_run import SavedRun
from fitgap.jobs.saved_settings import job_name, load_settings
from fitgap.jobs.staging import Data, Images, Name, Network, data_path, listed, with_network
from fitgap.scoring.suspects import LabelReview
from fitgap.scoring.versus import Versus
from fitgap.serving.answers import Answers
from fitgap.settings.checks import Checked
from fitgap.settings.options import from_python
from fitgap.study.findings import Study

if TYPE_CHECKING:
    from fitgap.serving.server import Server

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
    run: Run,
    other: Run | None = None,
    *,
    images: Images | int | None = None,
    data: Data = None,
    **options: Any,
) -> Explanation | Reasons:
    """Show what the regularisers did to a run's weights, or why it answers `images` as it does."""
    from fitgap.jobs.explain import explain

    given = [str(images)] if isinstance(images, int) else [] if images is None else listed(images)
    options |= {"run": _folder(run), "other": other and _folder(other), "data": data_path(data)}
    names = tuple(each if isinstance(each, str) else "an image in memory" for each in given)
    return explain(_settings(settings.ExplainSettings, images=names, **options), given)


def export(run: Run, *, data: Data = None, **options: Any) -> Path:
    """Write a run's model for TensorFlow, ONNX Runtime or LiteRT, and return where it is."""
    return _run(settings.ExportSettings, run=_folder(run), data=data_path(data), **options)


def predict(run: Run, images: Images, **options: Any) -> Answers:
    """Classify images with a run's model, and score it on those that have labels."""
    from fitgap.jobs.predict import predict

    chosen = _settings(settings.PredictSettings, run=_folder(run), images=(), **options)
    return predict(chosen, listed(images))


def serve(run: Run, **options: Any) -> "Server":
    """Start answering over HTTP in the background. Stop it with `stop()`, or a `with` block."""
    return _run(settings.ServeSettings, run=_folder(run), **options)


def versus(old: Run, new: Run, data: Data = None, **options: Any) -> Versus:
    """Find out whether a new run is better than an old one, on images that neither has seen."""
    runs = {"old": _folder(old), "new": _folder(new)}
    return _run(settings.VersusSettings, **runs, data=data_path(data), **options)


def _run(kind: type[Checked], **options: Any) -> Any:
    if issubclass(kind, settings.DataSettings) and (config := options.pop("config", None)):
        saved = vars(load_settings(Path(config).expanduser(), kind))
        options = saved | {name: value for name, value in options.items() if value is not None}
    if issubclass(kind, settings.Recipe):
        options = with_network(options, has_workers=hasattr(kind, "workers"))
    given = {name for name, value in options.items() if value is not None}
    return run_job(_settings(kind, **options), given)


def _settings[Settings: Checked](kind: type[Settings], **options: Any) -> Settings:
    if unknown := options.keys() - {field.name for field in fields(kind)}:
        raise FitgapError(f"{job_name(kind)} has no option {min(unknown)}.")
    return from_python(kind, options)


def _folder(run: Run) -> Path:
    return run.folder if isinstance(run, SavedRun) else Path(run)
