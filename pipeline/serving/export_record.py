"""export.json: what a SavedModel's `encoded` signature was checked on. It needs no framework."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class ExportRecord:
    """The outcome of the check.

    Attributes:
        own_files: how many of the user's own files it answered for as prediction does.
        refused: those among the files tried that it cannot read alike.
    """

    FILE: ClassVar = "export.json"

    own_files: int
    refused: list[str]
