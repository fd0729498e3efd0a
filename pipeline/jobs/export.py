"""`export`: the SavedModel of a run that has none, such as one trained on JAX."""

import os
import sys
from pathlib import Path

import numpy as np

from fitgap.errors import FitgapError
from fitgap.framework import quiet_imports
from fitgap.jobs.saved_run import SavedRun
from fitgap.report.console import say
from fitgap.report.run import describe_export
from fitgap.settings import ExportSettings


def export(settings: ExportSettings) -> Path:
    """Write a run's SavedModel unless it has one, and return that folder."""
    run = SavedRun.open(settings.run)
    destination = run.folder / "saved_model"
    if destination.exists():
        say(f"{destination} exists already. To write it again, move it away.")
        return destination

    if "keras" not in sys.modules:
        os.environ["KERAS_BACKEND"] = "tensorflow"
    with quiet_imports():
        import keras

        from fitgap.jobs import exporting
    if keras.backend.backend() != "tensorflow":
        raise FitgapError(f"Keras is on another backend here. Run: fitgap export {run.folder}")
    # The run's images may be on another machine, and any input will do to compare two models.
    architecture = run.result.architecture
    shape = (exporting.checked_count(architecture), *architecture.image_shape, 3)
    exporting.export_run(run, np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    say(f"Exported {describe_export(run.folder)}")
    return destination
