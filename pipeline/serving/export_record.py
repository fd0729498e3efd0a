"""What the check of an export found. Reading it needs no framework."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

CLASSES_FILE = "classes.json"


@dataclass(frozen=True)
class ExportRecord:
    """What a SavedModel's `encoded` signature was checked on.

    Attributes:
        own_files: how many of the user's own files it answered for as prediction does.
        refused: those among the files tried that it cannot read alike.
    """

    FILE: ClassVar = "export.json"

    own_files: int
    refused: list[str]


@dataclass(frozen=True)
class PortableExport:
    """An ONNX or LiteRT file, as its own runtime ran it.

    Attributes:
        seconds: for one image, on this machine.
        splits: those that the `count` checked images are from.
        error: the largest difference from the run, in any probability.
        agreement: the share of images that have the run's label.
        accuracy, run_accuracy: the file's, and the run's on the same images.
    """

    file: Path
    seconds: float
    splits: list[str]
    count: int
    error: float
    agreement: float
    accuracy: float
    run_accuracy: float
