"""Writes a run's ONNX or LiteRT file, checked on held-out images. This loads TensorFlow."""

import statistics
import timeit
from pathlib import Path

import keras
import numpy as np

from fitgap.data.stratify import spread_sample
from fitgap.files import replacing, write_json
from fitgap.jobs.describing import familiarity_of
from fitgap.jobs.run_images import find_run_images
from fitgap.jobs.saved_run import SavedRun
from fitgap.serving.answering import answering_model
from fitgap.serving.check import agreement, checked_answers
from fitgap.serving.export_record import CLASSES_FILE, PortableExport
from fitgap.serving.formats import ExportFormat
from fitgap.serving.prediction import Predictor
from fitgap.settings import ExportSettings
from fitgap.training.batches import Outputs

_FEWEST_CHECKED, _MOST_CHECKED, _CHECKED_PIXELS = 200, 2000, 2**23
_CALIBRATION_IMAGES = 100
_GOOD_AGREEMENT = 0.995  # which leaves the check on other images some room
_TIMINGS = 15


def export_portable(
    run: SavedRun, kind: ExportFormat, destination: Path, settings: ExportSettings
) -> PortableExport:
    """Write the file if it passes its check, with the classes beside it."""
    found, architecture = find_run_images(run, settings.data), run.result.architecture
    collection, splits = found.collection, found.splits
    stock = run.load_model()
    model = answering_model(stock, architecture, familiarity_of(run, stock, settings.data))
    most = min(max(_CHECKED_PIXELS // architecture.working_pixels, _FEWEST_CHECKED), _MOST_CHECKED)
    held_out = {role: at for role, at in splits.by_role().items() if role != "train" and len(at)}
    sides = held_out or {"train": splits.train}
    checked = spread_sample(np.concatenate([*sides.values()]), collection.labels, most)
    images, predict = collection.model_inputs(checked), Predictor(model, architecture, len(checked))

    with replacing(destination) as draft:
        if settings.int8:  # the training images choose among the ways, so the check stays fair
            samples = collection.model_inputs(spread_sample(splits.train, collection.labels, most))
            _quantise(kind, model, samples, predict(samples), draft)
        else:
            draft.write_bytes(kind.convert(model))
        runtime, expected = kind.load(draft), predict(images)
        answers = checked_answers(runtime, images, expected, settings.int8)
        timings = timeit.repeat(lambda: runtime(images[:1]), number=1, repeat=_TIMINGS)
        _save_classes(run)

    ours, theirs = answers["probabilities"], expected["probabilities"]
    return PortableExport(
        file=destination,
        seconds=statistics.median(timings),
        splits=[*sides],
        count=len(checked),
        error=float(np.abs(ours - theirs).max()),
        agreement=agreement(answers, expected),
        accuracy=float(np.mean(ours.argmax(axis=1) == collection.labels[checked])),
        run_accuracy=float(np.mean(theirs.argmax(axis=1) == collection.labels[checked])),
    )


def _quantise(
    kind: ExportFormat, model: keras.Model, samples: np.ndarray, wanted: Outputs, file: Path
) -> None:
    """Write the quickest file that keeps nearly all the labels, or else the one that keeps most."""
    best, best_share = b"", -1.0
    for content in kind.quantised(model, samples[:: 1 + len(samples) // _CALIBRATION_IMAGES]):
        file.write_bytes(content)
        if (share := agreement(kind.load(file)(samples), wanted)) >= _GOOD_AGREEMENT:
            return
        if share > best_share:
            best, best_share = content, share
    file.write_bytes(best)


def _save_classes(run: SavedRun) -> None:
    """With all that a program needs in order to frame a photo as training did."""
    framing = run.framing
    height, width = framing.shape
    about = {"height": height, "width": width, "max_crop": framing.max_crop}
    write_json(
        run.folder / CLASSES_FILE,
        {"classes": run.result.classes, **about, "least_side": framing.least_side},
    )
