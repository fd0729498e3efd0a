"""`export`: the SavedModel of a run that has none, such as one trained on JAX."""

import os
import sys
from pathlib import Path

import numpy as np

from fitgap.errors import FitgapError
from fitgap.framework import quiet_import
from fitgap.jobs.saved_run import SavedRun
from fitgap.report.console import say
from fitgap.settings import ExportSettings


def export(settings: ExportSettings) -> Path:
    run = SavedRun.open(settings.run)
    destination = run.folder / "saved_model"
    if destination.exists():
        say(f"{destination} exists already.")
        return destination

    if "keras" not in sys.modules:
        os.environ["KERAS_BACKEND"] = "tensorflow"
    serving, keras = quiet_import("fitgap.serving.export"), quiet_import("keras")
    if keras.backend.backend() != "tensorflow":
        raise FitgapError(f"Keras is on another backend here. Run: fitgap export {run.folder}")
    model = run.load_model()
    # The run's images may be on another machine, and any input will do to compare two models.
    images = np.random.default_rng(0).integers(0, 256, (16, *model.input_shape[1:]), np.uint8)
    serving.export_saved_model(
        model, run.result.classes, destination, images, model(images).numpy()
    )
    say(f"Exported and checked: {destination}")
    return destination
