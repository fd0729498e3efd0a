"""`explain --images`: why a run gives its answers for the user's images."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import compress

import numpy as np

from fitgap.data.decoding import decode_pixels, ignoring_warnings
from fitgap.data.parallel import decode_all
from fitgap.data.source import Entry, Skipped
from fitgap.data.sources.loose import Loose, nothing_readable, open_loose
from fitgap.errors import FitgapError, some
from fitgap.explain.reasons import Reasons
from fitgap.framework import quiet_imports
from fitgap.jobs.folder import claim_folder
from fitgap.jobs.run_images import find_run_images
from fitgap.jobs.saved_run import SavedRun
from fitgap.report.reasons import show_reasons, write_reasons_page
from fitgap.settings import ExplainSettings

MOST_IMAGES = 200


def explain_answers(run: SavedRun, images: Sequence[Loose], settings: ExplainSettings) -> Reasons:
    """Write and show a map and the nearest training images for each image."""
    entries, pixels, skipped = _read(run, images)
    notes = [f"Skipped {file.path}: {file.reason}" for file in skipped]
    with claim_folder(settings, run.folder / "explain") as folder:
        try:
            trained_on = find_run_images(run, settings.data)
        except FitgapError as error:
            if settings.data:
                raise
            trained_on = None
            notes.append(f"No training image is shown. {error}")
        if trained_on and trained_on.missing:
            notes.append(f"The data no longer holds {trained_on.missing:,} of the training images.")
        with quiet_imports():
            from fitgap.jobs.why import are_unfamiliar, explain_images
        model = run.load_model()
        reasons = explain_images(run, model, entries, pixels, trained_on, folder)
        if strange := [
            *compress((each.path for each in entries), are_unfamiliar(run, model, pixels))
        ]:
            notes.append(f"Unlike the training images, so not to be trusted: {some(strange)}.")
        write_reasons_page(folder, run.folder, notes)
    show_reasons(reasons, folder, notes)
    return reasons


def _read(run: SavedRun, images: Sequence[Loose]) -> tuple[list[Entry], np.ndarray, list[Skipped]]:
    entries, pixels, decode = [], [], partial(decode_pixels, framing=run.framing)
    with ExitStack() as resources, ignoring_warnings():
        sources = open_loose(images, run.settings, run.array_range, resources)
        if (count := sum(len(source.entries) for source in sources)) > MOST_IMAGES:
            raise FitgapError(f"--images takes at most {MOST_IMAGES} images, not {count:,}.")
        skipped = [file for source in sources for file in source.skipped]
        for source in sources:
            decoded = decode_all(source, range(len(source.entries)), decode)
            for entry, image in zip(source.entries, decoded, strict=True):
                if isinstance(image, str):
                    skipped.append(Skipped(entry.path, image))
                else:
                    is_class = entry.label in run.result.classes  # or it is only a folder's name
                    entries.append(entry if is_class else entry._replace(label=""))
                    pixels.append(image)
    if not entries:
        raise nothing_readable(skipped)
    return entries, np.stack(pixels), skipped
