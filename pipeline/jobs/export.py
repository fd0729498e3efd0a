"""`export`: a run's model as a SavedModel, or as one file that needs no TensorFlow."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from fitgap.errors import FitgapError
from fitgap.framework import quiet_imports
from fitgap.jobs.saved_run import SavedRun
from fitgap.report.console import say
from fitgap.report.export import show_portable_export
from fitgap.report.run import describe_export
from fitgap.settings import ExportSettings

_SUFFIXES = {"onnx": ".onnx", "litert": ".tflite"}


def export(settings: ExportSettings) -> Path:
    """Write a run's export unless it has that one, and return where it is."""
    run = SavedRun.open(settings.run)
    name = "saved_model"
    if suffix := _SUFFIXES.get(settings.format):
        name = f"model.int8{suffix}" if settings.int8 else f"model{suffix}"
    destination = run.folder / name
    if destination.exists():
        say(f"{destination} exists already. To write it again, move it away.")
        return destination

    if "keras" not in sys.modules:
        os.environ["KERAS_BACKEND"] = "tensorflow"
    with quiet_imports():
        import keras

        from fitgap.jobs import describing, exporting, portable
        from fitgap.training.device.hardware import exact_float32
    if keras.backend.backend() != "tensorflow":
        raise FitgapError(f"Keras is on another backend here. Run: fitgap export {run.folder}")
    if suffix:
        with quiet_imports():
            kind: Any = import_module(f"fitgap.serving.formats.{settings.format}")
        show_portable_export(portable.export_portable(run, kind, destination, settings))
        return destination

    # The run's images may be on another machine, and any input will do to compare two models.
    model, architecture = run.load_model(), run.result.architecture
    shape = (exporting.checked_count(architecture), *architecture.image_shape, 3)
    images = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    familiarity = describing.any_familiarity(run, model, settings.data)
    with exact_float32():
        exporting.export_run(run, model, familiarity, images, model(images).numpy())
    say(f"Exported {describe_export(run.folder)}")
    return destination
