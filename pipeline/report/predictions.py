"""The part of a page that looks at predictions: confusions, calibration, mistakes as pictures."""

from collections.abc import Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from fitgap.data.collection import Collection
from fitgap.files import write_csv
from fitgap.report.figures import calibration_figure, confusion_figure
from fitgap.report.page import figure_path
from fitgap.scoring.review import PICTURES, ConfidenceBin, Prediction, Review


def save_pictures(
    folder: Path, collection: Collection, review: Review, augmented: np.ndarray | None
) -> None:
    """Save what the page needs of the images, so that it can be drawn without the data."""
    if augmented is not None:
        Image.fromarray(augmented).save(figure_path(folder, "augmentation"))
    save_gallery(folder, "mistake", collection, review.mistakes)


def save_gallery(
    folder: Path, name: str, collection: Collection, images: Sequence[Prediction]
) -> None:
    for number, image in enumerate(images[:PICTURES], 1):
        pixels = collection.images[collection.paths.index(image.path)]
        Image.fromarray(pixels).save(figure_path(folder, f"{name}-{number}"))


def save_records(path: Path, kind: type, records: Sequence[Any]) -> None:
    write_csv(path, [field.name for field in fields(kind)], map(astuple, records))


def save_review(folder: Path, review: Review, classes: Sequence[str]) -> dict[str, Figure]:
    """Write the review's tables, and return its figures."""
    rows = [(name, *counts) for name, counts in zip(classes, review.confusion, strict=True)]
    write_csv(folder / "confusion.csv", ("true class", *classes), rows)
    save_records(folder / "calibration.csv", ConfidenceBin, review.calibration)
    save_records(folder / "mistakes.csv", Prediction, review.mistakes)
    return {
        "confusion": confusion_figure(review.confusion, classes),
        "calibration": calibration_figure(review.calibration),
    }
