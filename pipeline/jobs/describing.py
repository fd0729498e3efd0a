"""Describes a run's images for `familiar`, and learns what they are like. This loads Keras."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.parallel import blocks
from fitgap.data.splits import Splits
from fitgap.data.stratify import spread_sample
from fitgap.errors import FitgapError
from fitgap.jobs.networks import plain_features
from fitgap.jobs.run_images import find_run_images
from fitgap.jobs.saved_run import SavedRun
from fitgap.models.architecture import Architecture
from fitgap.report.console import say
from fitgap.serving.answering import PixelStatistics, inspected
from fitgap.serving.familiarity import MOST_QUERIES, MOST_REFERENCES, Familiarity, learn_familiarity
from fitgap.serving.prediction import Predictor
from fitgap.settings import Recipe
from fitgap.training.features import cached_backbone

_READ_AT_ONCE = 64


def model_inputs(collection: Collection, positions: np.ndarray) -> Iterator[np.ndarray]:
    """Yield some images as a saved model takes them, with only a few in memory."""
    for some in blocks(positions, _READ_AT_ONCE):
        yield from collection.model_inputs(some)


def embeddings(
    model: keras.Model,
    architecture: Architecture,
    recipe: Recipe,
    collection: Collection,
    positions: np.ndarray,
) -> Iterator[np.ndarray]:
    """Yield what the last layer sees of some images, a batch at a time."""
    if backbone := cached_backbone(recipe):
        yield plain_features(collection, backbone, positions)
        return
    embed = Predictor(inspected(model, architecture, "embedding"), architecture, len(positions))
    for batch in embed.batches(model_inputs(collection, positions)):
        yield batch["embedding"].reshape(len(batch["embedding"]), -1)


def learn_run_familiarity(
    model: Any, architecture: Architecture, recipe: Recipe, collection: Collection, splits: Splits
) -> Familiarity:
    """Summarise a run's training images. Its dev images help to set the limit."""
    references = spread_sample(splits.train, collection.labels, MOST_REFERENCES)
    queries = spread_sample(splits.dev, collection.labels, MOST_QUERIES)
    queries = np.union1d(
        queries, spread_sample(references, collection.labels, MOST_QUERIES - len(queries))
    )
    both = np.union1d(references, queries)
    if has_backbone := architecture.feature_layer is not None:
        rows = np.vstack([*embeddings(model, architecture, recipe, collection, both)])
    else:
        images = keras.Input((*architecture.image_shape, 3), dtype="uint8")
        describe = keras.Model(images, {"statistics": PixelStatistics()(images)})
        rows = Predictor(describe, architecture, len(both))(model_inputs(collection, both))[
            "statistics"
        ]
    are_related = collection.groups[queries, None] == collection.groups[references]
    described = (rows[np.searchsorted(both, each)] for each in (references, queries))
    return learn_familiarity(next(described), next(described), are_related, has_backbone)


def familiarity_of(run: SavedRun, model: keras.Model, data: str | None = None) -> Familiarity:
    """Return a run's. One from before 0.3.0 learns it now, from its images."""
    if saved := Familiarity.load(run.folder):
        return saved
    say("This run has not yet learnt what its training images look like, so they are read again.")
    found = find_run_images(run, data)
    learnt = learn_run_familiarity(
        model, run.result.architecture, run.settings, found.collection, found.splits
    )
    learnt.save(run.folder)
    return learnt


def any_familiarity(run: SavedRun, model: keras.Model, data: str | None) -> Familiarity | None:
    """Return a run's if it can be had, and otherwise say what follows."""
    try:
        return familiarity_of(run, model, data)
    except FitgapError as error:
        say(f"Every image will count as familiar. {error}", style="yellow")
        return None
