"""Finds a run's images again by their content, however they have since been moved or relabelled."""

from dataclasses import dataclass, replace

import numpy as np

from fitgap.data.collection import Collection, load_collection
from fitgap.data.splits import ROLES, Splits
from fitgap.errors import FitgapError
from fitgap.jobs.int8_features import with_int8_features
from fitgap.jobs.saved_run import SavedRun


@dataclass(frozen=True)
class RunImages:
    """Those of a run's images that its data still holds.

    Attributes:
        collection: with the classes and labels that the run had.
        labels_now: each image's label in the data as it is now.
        missing: how many of the training images were not found.
    """

    collection: Collection
    splits: Splits
    labels_now: list[str]
    missing: int = 0


def find_run_images(run: SavedRun, moved_to: str | None = None) -> RunImages:
    """Read the run's data as it is now, and pick out the images that the run had."""
    settings = replace(run.settings_for(moved_to), corrections=None)
    try:
        now = load_collection(settings)
    except FitgapError as error:
        cause = str(error) if moved_to else str(error).removeprefix("--data ")
        raise FitgapError(f"{cause} Give the run's images with --data.") from error
    by_path, classes = run.provenance.images, run.result.classes
    by_digest = {image[0]: image for image in by_path.values()}
    roles, labels = np.full(len(now.paths), "", "U5"), np.zeros(len(now.paths), np.int32)
    number_of = {name: number for number, name in enumerate(classes)}
    for at, (path, digest) in enumerate(zip(now.paths, now.digests, strict=True)):
        image = by_path[path] if by_path.get(path, [""])[0] == digest else by_digest.get(digest)
        if image:
            labels[at], roles[at] = number_of[image[1]], image[2]
    train, dev, test = (np.flatnonzero(roles == role) for role in ROLES)
    if not len(train):
        raise FitgapError(
            f"{now.name} holds none of the images that {run.folder} trained on. "
            "Give them with --data."
        )
    trained = {digest for digest, _, role in by_path.values() if role == "train"}
    labels_now = [now.classes[label] for label in now.labels]
    splits = Splits(train, dev, test)
    collection = replace(now, classes=classes, labels=labels)
    collection = with_int8_features(collection, splits, [run.settings])  # as the cache has them
    return RunImages(collection, splits, labels_now, len(trained - set(now.digests)))
