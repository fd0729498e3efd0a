"""A run's answer for each image of a collection, from a model that had not seen that image."""

import csv
from collections.abc import Iterator
from functools import partial

import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.decoding import brightened, decode_pixels, ignoring_warnings
from fitgap.data.parallel import decode_all
from fitgap.data.seen import pixel_digest
from fitgap.data.sources import open_source
from fitgap.errors import FitgapError
from fitgap.files import unguard_cell
from fitgap.framework import quiet_imports
from fitgap.jobs.saved_run import SavedRun
from fitgap.progress import progress_bar
from fitgap.settings import DataSettings


def out_of_fold_answers(run: SavedRun, collection: Collection) -> np.ndarray:
    """Return the class that a run's folds gave each image, or "" where they gave none."""
    answers = {}
    if run.result.out_of_fold:
        with (run.folder / "out_of_fold.csv").open(encoding="utf-8", newline="") as file:
            answers = {
                row["digest"]: unguard_cell(row["predicted"]) for row in csv.DictReader(file)
            }
    return np.array([answers.get(digest, "") for digest in collection.digests], object)


def model_answers(
    run: SavedRun, collection: Collection, settings: DataSettings, positions: np.ndarray
) -> list[str]:
    """Return a run's class for some images, or "" for any that it knows by its pixels."""
    with quiet_imports():
        from fitgap.serving.answering import inspected
        from fitgap.serving.prediction import Predictor
    architecture, seen, is_new = run.result.architecture, run.seen_images, []
    model = inspected(run.load_model(), architecture, "probabilities")
    with (
        open_source(settings) as source,
        ignoring_warnings(),
        progress_bar("Images", len(positions)) as advance,
    ):
        place = {entry.path: at for at, entry in enumerate(source.entries)}
        places = np.array([place[collection.paths[at]] for at in positions])
        decode = partial(decode_pixels, framing=run.framing)

        def images() -> Iterator[np.ndarray]:
            for pixels in decode_all(source, sorted(places.tolist()), decode):
                if isinstance(pixels, str):
                    raise FitgapError(f"{collection.name} changed while it was being read.")
                is_new.append(pixel_digest(brightened(pixels, run.result.levels.gain)) not in seen)
                advance()
                yield pixels

        best = Predictor(model, architecture, len(places))(images())["probabilities"].argmax(axis=1)
    answers = [run.result.classes[n] if new else "" for n, new in zip(best, is_new, strict=True)]
    return [answers[rank] for rank in np.argsort(np.argsort(places))]
