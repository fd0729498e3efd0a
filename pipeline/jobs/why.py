"""Why a run gave its answers: a map of each image, and its nearest training images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.decoding import brightened
from fitgap.data.source import Entry
from fitgap.data.splits import Splits
from fitgap.explain.maps import look_at
from fitgap.explain.reasons import Neighbour, Reason, Reasons
from fitgap.files import write_json
from fitgap.jobs.describing import embeddings
from fitgap.jobs.run_images import RunImages
from fitgap.jobs.saved_run import SavedRun
from fitgap.report.reasons import save_reason_pictures
from fitgap.scoring.neighbours import unit_length
from fitgap.scoring.review import PICTURES
from fitgap.serving.answering import answering_model
from fitgap.serving.familiarity import Familiarity
from fitgap.serving.prediction import Predictor

_NEIGHBOURS = 4


def explain_images(
    run: SavedRun,
    model: keras.Model,
    entries: Sequence[Entry],
    images: np.ndarray,
    trained_on: RunImages | None,
    folder: Path,
) -> Reasons:
    """Explain the run's answers for some of its model's inputs, and save that in `folder`."""
    reasons = _reasons(run, model, entries, images, trained_on, folder)
    write_json(folder / Reasons.FILE, reasons)
    return reasons


def are_unfamiliar(run: SavedRun, model: keras.Model, images: np.ndarray) -> np.ndarray:
    """Say of each of the model's inputs whether it is unlike the training images."""
    architecture = run.result.architecture
    answering = answering_model(model, architecture, Familiarity.load(run.folder))
    return ~Predictor(answering, architecture, len(images))(images)["familiar"]


def explain_mistakes(
    run: SavedRun, model: keras.Model, collection: Collection, splits: Splits
) -> None:
    """Explain a run's worst mistakes, for its report."""
    if not (mistakes := run.result.review.mistakes[:PICTURES]):
        return
    positions = np.array([collection.paths.index(each.path) for each in mistakes])
    trained_on = RunImages(collection, splits, [collection.classes[n] for n in collection.labels])
    reasons = _reasons(
        run,
        model,
        [Entry(each.path, each.label, "") for each in mistakes],
        collection.model_inputs(positions),
        trained_on,
        run.folder,
        # A mistake that was made out of fold is of an image that the final model has trained on.
        classes=np.array([collection.classes.index(each.predicted) for each in mistakes]),
        are_related=collection.groups[positions, None] == collection.groups[splits.train],
    )
    pairs = zip(reasons.images, mistakes, strict=True)
    as_made = [replace(reason, confidence=mistake.confidence) for reason, mistake in pairs]
    write_json(run.folder / Reasons.FILE, replace(reasons, images=as_made))


def _reasons(
    run: SavedRun,
    model: keras.Model,
    entries: Sequence[Entry],
    images: np.ndarray,
    trained_on: RunImages | None,
    folder: Path,
    classes: np.ndarray | None = None,
    are_related: np.ndarray | None = None,
) -> Reasons:
    """Return the reasons, having saved their pictures."""
    look, names = look_at(model, run.result.architecture, images, classes), run.result.classes
    nearest: list[list[tuple[Neighbour, np.ndarray]]] = [[] for _ in entries]
    if trained_on:
        nearest = _nearest(run, model, look.embeddings, trained_on, are_related)
    reasons = []
    for at, (entry, near) in enumerate(zip(entries, nearest, strict=True)):
        predicted, heat = look.classes[at], look.maps[at].astype(float).round(3)
        confidence, neighbours = float(look.probabilities[at, predicted]), [n for n, _ in near]
        reasons.append(
            Reason(entry.path, entry.label, names[predicted], confidence, heat.tolist(), neighbours)
        )
        shown = brightened(images[at], run.result.levels.gain)
        save_reason_pictures(folder, at + 1, shown, heat, [pixels for _, pixels in near])
    return Reasons(look.method, reasons)


def _nearest(
    run: SavedRun,
    model: keras.Model,
    queries: np.ndarray,
    trained_on: RunImages,
    are_related: np.ndarray | None,
) -> list[list[tuple[Neighbour, np.ndarray]]]:
    """For each embedding, the nearest training images and their pixels."""
    collection, train = trained_on.collection, trained_on.splits.train
    batches = embeddings(model, run.result.architecture, run.settings, collection, train)
    cosines = np.hstack([unit_length(queries) @ unit_length(batch).T for batch in batches])
    if are_related is not None:
        cosines[are_related] = -np.inf

    def neighbour(at: int, cosine: float) -> tuple[Neighbour, np.ndarray]:
        label, now = collection.classes[collection.labels[at]], trained_on.labels_now[at]
        return Neighbour(collection.paths[at], label, now, round(cosine, 4)), collection.images[at]

    return [
        [neighbour(train[n], float(row[n])) for n in order if np.isfinite(row[n])]
        for row, order in zip(cosines, np.argsort(-cosines)[:, :_NEIGHBOURS], strict=True)
    ]
