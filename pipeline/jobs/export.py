"""`export`: the SavedModel of a run that has none, such as one trained on JAX."""

import os
import sys
from pathlib import Path

import numpy as np

from fitgap.errors import FitgapError
from fitgap.files import read_json
from fitgap.framework import quiet_import
from fitgap.report.console import say
from fitgap.settings import ExportSettings
from fitgap.training.records import Result


def export(settings: ExportSettings) -> Path:
    folder = Path(settings.run).expanduser()
    if not all((folder / name).is_file() for name in ("result.json", "model.keras")):
        raise FitgapError(f"{folder} is not a finished run: it needs result.json and model.keras.")
    destination = folder / "saved_model"
    if destination.exists():
        say(f"{destination} exists already.")
        return destination
    result = read_json(folder / "result.json", Result)

    if "keras" not in sys.modules:
        os.environ["KERAS_BACKEND"] = "tensorflow"
    serving, keras = quiet_import("fitgap.serving.export"), quiet_import("keras")
    if keras.backend.backend() != "tensorflow":
        raise FitgapError(f"Keras is on another backend here. Run: fitgap export {folder}")
    try:
        model = keras.saving.load_model(folder / "model.keras", compile=False)
    except (ValueError, OSError) as error:
        raise FitgapError(f"{folder / 'model.keras'} is damaged.") from error
    # The run's images may be on another machine, and any input will do to compare two models.
    images = np.random.default_rng(0).integers(0, 256, (16, *model.input_shape[1:]), np.uint8)
    serving.export_saved_model(model, result.classes, destination, images, model(images).numpy())
    say(f"Exported and checked: {destination}")
    return destination
