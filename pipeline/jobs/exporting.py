"""Writes a run's SavedModel, checked on the user's own files. Importing this loads TensorFlow."""

import io
from collections import defaultdict
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

import keras
import numpy as np
from PIL import Image

from fitgap.data.sources import arrays, open_source
from fitgap.errors import FitgapError
from fitgap.files import write_json
from fitgap.jobs.saved_run import SavedRun
from fitgap.models.architecture import Architecture
from fitgap.serving.answering import answering_model
from fitgap.serving.export_record import ExportRecord
from fitgap.serving.familiarity import Familiarity
from fitgap.serving.formats.saved_model import export_saved_model
from fitgap.settings import DataSettings
from fitgap.training.device.hardware import exact_float32

_FEWEST_CHECKED, _MOST_CHECKED, _CHECKED_PIXELS = 3, 16, 2**17


def checked_count(architecture: Architecture) -> int:
    """Return how many images to check an export on. Each takes a large network a while."""
    return min(max(_CHECKED_PIXELS // architecture.working_pixels, _FEWEST_CHECKED), _MOST_CHECKED)


@exact_float32()
def export_run(
    run: SavedRun,
    model: keras.Model,
    familiarity: Familiarity | None,
    images: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Export a run's model, which must answer with these `probabilities` for these `images`.

    Args:
        model: as loaded from model.keras, so that the check covers that file too.
    """
    own = _some_files(run.settings, checked_count(run.result.architecture))
    refused = export_saved_model(
        answering_model(model, run.result.architecture, familiarity),
        run.result.classes,
        run.folder / "saved_model",
        images,
        probabilities,
        own or _as_files(images[:2]),
        run.framing,
    )
    record = ExportRecord(len(own.keys() - refused), refused)
    write_json(run.folder / ExportRecord.FILE, record)


def _some_files(settings: DataSettings, count: int) -> dict[str, bytes]:
    """Return files of each extension in the data, or none if it is arrays or is not here."""
    files: dict[str, bytes] = {}
    name = str(settings.data).lower()
    if settings.data is None or name.startswith("tfds:") or name.endswith(arrays.SUFFIXES):
        return files  # they are slow to open, and are not what would be sent to the model
    with suppress(FitgapError, OSError), open_source(settings) as source:
        by_suffix = defaultdict(list)
        for position, entry in enumerate(source.entries):
            by_suffix[Path(entry.path).suffix.lower()].append(position)
        spread = (found[:: 1 + len(found) // count] for found in by_suffix.values())
        in_turn = (at for each in zip_longest(*spread) for at in each if at is not None)
        chosen = sorted(islice(in_turn, max(count, len(by_suffix))))
        for position, raw in zip(chosen, source.read(chosen), strict=True):
            if isinstance(raw, bytes) or (isinstance(raw, Path) and raw.is_file()):
                files[source.entries[position].path] = (
                    raw if isinstance(raw, bytes) else raw.read_bytes()
                )
    return files


def _as_files(images: np.ndarray) -> dict[str, bytes]:
    """Return the images as larger files of another shape, which have to be cut and shrunk."""
    files = {}
    for number, pixels in enumerate(images):
        image = Image.fromarray(pixels)
        for kind in ("JPEG", "PNG"):
            image.resize((3 * image.width, 2 * image.height + 1)).save(file := io.BytesIO(), kind)
            files[f"a {kind} of image {number + 1}"] = file.getvalue()
    return files
