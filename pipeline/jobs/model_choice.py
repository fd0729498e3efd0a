"""Settles which model a job trains, and with it the defaults that depend on the model."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from fitgap.jobs.saved_settings import changes, load_settings, was_begun_in
from fitgap.models import hub
from fitgap.models.architecture import ModelError
from fitgap.report.console import say
from fitgap.settings.commands import TrainingJob
from fitgap.settings.presets import with_presets
from fitgap.settings.recipe import AUTO_MODEL


def with_model_settled[Job: TrainingJob](settings: Job, given: Collection[str]) -> Job:
    """Return the settings that the `given` options stand for. A begun job keeps its own."""
    folder = Path(settings.out).expanduser() if settings.out else None
    begun = folder if folder and was_begun_in(folder, settings) else None
    if settings.model == AUTO_MODEL:
        settings = replace(settings, model=_choose(settings, begun))  # type: ignore[arg-type]
    if begun and not changes(begun, settings):
        return settings
    return with_presets(settings, given)


def _choose(settings: TrainingJob, begun: Path | None) -> str:
    if settings.backbone or settings.fine_tune or settings.views:
        return "pretrained"
    if settings.network or settings.widths or settings.activation != "relu":
        return "cnn"
    if begun:
        return load_settings(begun, type(settings)).model
    try:
        hub.check_usable(hub.full_name(None))
    except ModelError as error:
        say(
            f"{error}\nWithout a backbone, this trains fastnet from scratch, which is slower and "
            "on most photos less accurate.",
            style="yellow",
        )
        return "fastnet"
    return "pretrained"
