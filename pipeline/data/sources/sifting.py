"""Sorts a folder's files into photos, tables, and those that are left out for a reason."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from fitgap.data.decoding import IMAGE_SUFFIXES, stored_shape
from fitgap.data.source import Skipped
from fitgap.data.sources.containers import File, by_folder, is_junk, spread
from fitgap.data.sources.masks import find_masks

TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".parquet")  # these are named, and not read

_MAY_HOLD_LABELS = {*TABLE_SUFFIXES, *WORKBOOK_SUFFIXES, ".txt"}
_SIDECARS = {*_MAY_HOLD_LABELS, ".md", ".xml", ".xmp", ".aae", ".yaml", ".mat", ".py"}
_RESULT_FILES = {"settings.json", "audit.json", "splits.csv"}  # fitgap's figures are no class
_FILES_TRIED = 5


class Sifted(NamedTuple):
    """A folder's files, in their first order. `tables` are among `left_out` until they are used."""

    photos: list[File]
    masks: list[File]
    tables: list[File]
    left_out: list[Skipped]


def has_image_folders(files: Iterable[File]) -> bool:
    """Say whether any subfolder holds a file that is named as an image."""
    return any(
        file.folder and file.suffix in IMAGE_SUFFIXES and not _is_hidden(file) for file in files
    )


def sift(files: list[File]) -> Sifted:
    """Sort the files of a folder or an archive."""
    files = list({file.parts: file for file in files}.values())  # of a name stored twice, the last
    reasons = {file.parts: "hidden or system files" for file in files if _is_hidden(file)}
    reasons |= {file.parts: "fitgap's own results" for file in _results(files)}
    visible = [file for file in files if file.parts not in reasons]
    reasons |= {file.parts: "not images" for file in _not_images(visible)}
    masks = find_masks([file for file in visible if file.parts not in reasons])
    reasons |= {file.parts: "masks or other annotations" for file in masks}
    return Sifted(
        photos=[file for file in files if file.parts not in reasons],
        masks=masks,
        tables=[file for file in visible if file.suffix in _MAY_HOLD_LABELS],
        left_out=[
            Skipped(file.path, reasons[file.parts]) for file in files if file.parts in reasons
        ],
    )


def _is_hidden(file: File) -> bool:
    return any(map(is_junk, file.parts))


def _results(files: list[File]) -> list[File]:
    found = Counter(file.folder for file in files if file.parts[-1] in _RESULT_FILES)
    folders = {folder for folder in found if folder and found[folder] == len(_RESULT_FILES)}
    depths = {len(folder) for folder in folders}
    return [file for file in files if any(file.parts[:depth] in folders for depth in depths)]


def _not_images(files: list[File]) -> list[File]:
    """A file with an odd extension may be an image if its neighbours are, by name or by content."""
    others = [file for file in files if file.suffix in _SIDECARS]
    for neighbours in by_folder(file for file in files if file.suffix not in _SIDECARS).values():
        if any(file.suffix in IMAGE_SUFFIXES for file in neighbours):
            continue
        if not any(stored_shape(file.fetch()) for file in spread(neighbours, _FILES_TRIED)):
            others += neighbours
    return others
