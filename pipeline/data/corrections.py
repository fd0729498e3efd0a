"""corrections.csv: relabels or drops images by their content, and never changes their files."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path, PurePath

import numpy as np

from fitgap.data.columns import match_columns, simplify
from fitgap.data.naming import class_key
from fitgap.data.spreadsheet import check_size, parse_csv
from fitgap.errors import FitgapError, some

FILE = "corrections.csv"
ACTIONS = KEEP, RELABEL, DROP = "keep", "relabel", "drop"


@dataclass(frozen=True)
class Correction:
    """One row. Without a `digest` it is for the image at `path`, whatever that now shows."""

    path: str
    label: str
    action: str
    original_label: str
    digest: str


COLUMNS = tuple(field.name for field in fields(Correction))


@dataclass(frozen=True)
class Corrected:
    """What some corrections make of a set of images. Each array has one item per image.

    Attributes:
        is_decided: whether a row is for this image, if only to keep it.
        unmatched: the paths in the rows that are for no image.
    """

    rows: list[Correction]
    original_labels: np.ndarray
    labels: np.ndarray
    is_dropped: np.ndarray
    is_decided: np.ndarray
    unmatched: list[str]

    def describe(self) -> str:
        """Say what has changed."""
        relabelled = np.count_nonzero(self.labels != self.original_labels)
        done = f"Corrections: {relabelled:,} relabelled and {self.is_dropped.sum():,} dropped."
        if not self.unmatched:
            return done
        return f"{done} Not among these images, or edited since: {some(self.unmatched, 3)}."


def read_corrections(file: Path, data: str | None = None) -> list[Correction]:
    """Read the rows. One with no action relabels. A path may also lead into the folder `data`."""
    if not (file := Path(file).expanduser()).is_file():
        raise FitgapError(f"There is no file of corrections at {file}.")
    check_size(str(file), file.stat().st_size)
    sheet = parse_csv(str(file), file.read_bytes(), {})
    column_of = {simplify(name): at for at, name in enumerate(sheet.header)}
    column_of |= {role: found[0] for role, found in match_columns(sheet.header, {}).items()}
    if "path" not in column_of or column_of.keys().isdisjoint({"label", "action"}):
        raise FitgapError(f"{file} has no header row with the columns path, label.")
    if "suggested" in column_of and "action" not in column_of:
        raise FitgapError(f"{file} is a list of suspects. Save {FILE} from the review's page.")
    columns = (sheet.column(column_of.get(simplify(name))) for name in COLUMNS)
    rows: dict[tuple[str, str], Correction] = {}
    for (line, _), path, label, action, original, digest in zip(sheet.rows, *columns, strict=True):
        path, action = path.replace("\\", "/"), action.casefold() or RELABEL
        if data and not digest:
            path = _within(data, path)
        row = Correction(path, label, action, original, digest.casefold())
        earlier = rows.setdefault((row.path, row.digest), row)
        if fault := _fault(row, earlier):
            raise FitgapError(f"{file}, line {line}: {fault}.")
    return [*rows.values()]


def _within(data: str, path: str) -> str:
    whole, root = (PurePath(os.path.abspath(os.path.expanduser(p))) for p in (path, data))  # noqa: PTH100, PTH111
    return whole.relative_to(root).as_posix() if whole.is_relative_to(root) else path


def _fault(row: Correction, earlier: Correction) -> str:
    if row.action not in ACTIONS:
        return f"the action must be one of {some(ACTIONS)}, not {row.action!r}"
    if row.action == RELABEL and not row.label:
        return f"{row.path} has no label. Give it one, or the action {DROP}"
    if row.action == KEEP and row.original_label and row.label not in ("", row.original_label):
        return _new_label(row)
    if (row.action, row.label) != (earlier.action, earlier.label):
        return f"an earlier line says otherwise of {row.path}"
    return ""


def correct(
    rows: list[Correction],
    paths: Sequence[str],
    digests: Sequence[str],
    labels: np.ndarray,
    class_numbers: dict[str, int],
) -> Corrected:
    """Apply some corrections.

    Args:
        class_numbers: the label that each name stands for.
    """
    numbers = {class_key(name): number for name, number in class_numbers.items()}
    found, corrected = _row_of_each(rows, paths, digests, labels), labels.copy()
    for at, row in found.items():
        number = numbers.get(class_key(row.label))
        if row.action == RELABEL and number is None:
            raise FitgapError(
                f"The corrections relabel {row.path} as {row.label}, which is not a class. "
                f"The classes: {some(class_numbers, 20)}."
            )
        if row.action == RELABEL:
            corrected[at] = number
        elif row.action == KEEP and row.label and not row.original_label and number != labels[at]:
            raise FitgapError(f"In the corrections, {_new_label(row)}.")
    actions = np.array([found[at].action if at in found else "" for at in range(len(paths))])
    used = set(found.values())
    unmatched = [row.path for row in rows if row not in used]
    return Corrected(rows, labels, corrected, actions == DROP, actions != "", unmatched)


def _row_of_each(
    rows: list[Correction], paths: Sequence[str], digests: Sequence[str], labels: np.ndarray
) -> dict[int, Correction]:
    """A row is also for identical copies, but to drop a misfiled copy spares the rightly filed."""
    named = {(posixpath.normpath(row.path), row.digest): row for row in rows}
    found = {}
    for at, (path, digest) in enumerate(zip(map(posixpath.normpath, paths), digests, strict=True)):
        if row := named.get((path, digest)) or named.get((path, "")):
            found[at] = row
    dropped_as = {row: labels[at] for at, row in found.items() if row.action == DROP}
    by_content = {row.digest: row for row in sorted(rows, key=lambda row: row.action != KEEP)}
    for at, digest in enumerate(digests):
        row = by_content.get(digest) if digest else None
        if row and dropped_as.get(row, labels[at]) == labels[at]:
            found.setdefault(at, row)
    return found


def _new_label(row: Correction) -> str:
    return f"{row.path} has a new label, so its action should be {RELABEL}"
