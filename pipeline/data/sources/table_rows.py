"""What each row of a table says of its image."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple
from unicodedata import normalize

from fitgap.data.columns import HEADERS, Chosen, hints_at_relatives, match_columns, simplify
from fitgap.data.sources.containers import File
from fitgap.data.sources.table_cells import as_group, as_labels, is_roboflow, one_hot_labels
from fitgap.data.spreadsheet import Sheet
from fitgap.errors import FitgapError, some
from fitgap.settings import DataSettings

HINT = "hint of relatives"  # the role of a column such as lesion_id

_IS_VALID = {"true": "valid", "1": "valid", "false": "train", "0": "train"}


class Row(NamedTuple):
    """One row, with the fields of an `Entry`, but for a path that is as it was written.

    Attributes:
        fits: the files that the path may mean, once they have been looked for.
    """

    table: str
    line: int
    path: str
    label: str
    split: str
    group: str
    tags: tuple[tuple[str, str], ...]
    fits: Sequence[File] = ()

    @property
    def file(self) -> File | None:
        """Return the row's file, if exactly one fits."""
        return self.fits[0] if len(self.fits) == 1 else None


class LabelTable(NamedTuple):
    """A sheet whose columns have been given their roles.

    Attributes:
        label_source: the columns that give the labels, in words. Empty if there are none.
    """

    sheet: Sheet
    roles: dict[int, str]
    label_source: str
    rows: list[Row]

    @property
    def name(self) -> str:
        return self.sheet.name

    def possible_labels(self) -> dict[str, list[str]]:
        """Return each unread column that has few enough values to be the labels, by its header."""
        unread = (at for at, name in enumerate(self.sheet.header) if name and at not in self.roles)
        columns = {self.sheet.header[at]: as_labels(self.sheet.column(at)) for at in unread}
        return {
            name: cells for name, cells in columns.items() if 1 < len(set(cells)) <= len(cells) / 2
        }

    def label_advice(self) -> str:
        """Say how to name the column of labels."""
        options = [
            f"--label-column {shlex.quote(name)} ({some(sorted(set(cells) - {''}), 3)})"
            for name, cells in self.possible_labels().items()
        ]
        if options:
            return f"Choose its column of labels: {some(options)}."
        return f"Name its column of labels with --label-column. It has {some(self.sheet.header)}."

    def column_notes(self) -> list[str]:
        """Name the columns that are not read, if there are any."""
        header = self.sheet.header
        unused = [name for at, name in enumerate(header) if name and at not in self.roles]
        used = (f"{header[at]} as the {role}" for at, role in sorted(self.roles.items()))
        return [f"Columns read: {some(used)}. Not read: {some(unused)}."] if unused else []


def chosen_columns(settings: DataSettings) -> Chosen:
    """Return the header that the user has named for each role, if any."""
    return {role: getattr(settings, f"{role}_column") for role in HEADERS}


def interpret(sheet: Sheet, chosen: Chosen, path_at: int, guess_groups: bool = False) -> LabelTable:
    """Give each column its role, and read the rows.

    Args:
        path_at: the column of paths.
        guess_groups: take a group column that the user did not name only as a hint of relatives.
    """
    matches = match_columns(sheet.header, chosen)
    if is_roboflow(sheet):  # a class may be called "target" or "video"
        matches = {role: found for role, found in matches.items() if chosen.get(role)}
    if guess_groups and not chosen.get("group"):
        matches.pop("group", None)
    if len(rivals := matches.get("group", [])) > 1:
        raise FitgapError(
            f"{sheet.name} has several group columns: {some(sheet.header[at] for at in rivals)}."
            " Choose the widest with --group-column."
        )
    column_of = {role: found[0] for role, found in matches.items()} | {"path": path_at}
    roles = {at: role for role, at in column_of.items()}
    cells = {role: sheet.column(column_of.get(role)) for role in ("label", "split", "group")}

    labels, label_source = as_labels(cells["label"]), ""
    free = [at for at, name in enumerate(sheet.header) if name and at not in roles]
    if "label" in column_of:
        label_source = f"column {sheet.header[column_of['label']]}"
    elif not chosen.get("label") and (one_hot := one_hot_labels(sheet, free)):
        roles |= dict.fromkeys(one_hot[0], "label")
        labels, label_source = one_hot[1], "one-hot columns"
    hints = [at for at in free if at not in roles and _is_hint(sheet, at)]
    roles |= dict.fromkeys(hints, HINT)

    splits = [normalize("NFKC", cell).lower().rstrip(".") for cell in cells["split"]]
    if "split" in column_of and simplify(sheet.header[column_of["split"]]) == "isvalid":
        splits = [_IS_VALID.get(split, split) for split in splits]
    groups = [cell and as_group(cell) for cell in cells["group"]]
    rows = []
    for (line, row), label, split, group in zip(sheet.rows, labels, splits, groups, strict=True):
        if row[path_at] or label:
            tags = tuple((sheet.header[at], as_group(row[at])) for at in hints)
            rows.append(Row(sheet.name, line, row[path_at], label, split, group, tags))
    return LabelTable(sheet, roles, label_source, rows)


def _is_hint(sheet: Sheet, at: int) -> bool:
    """Whether a column is named like `lesion_id`, and is neither all alike nor all different."""
    if not hints_at_relatives(sheet.header[at]):
        return False
    return 1 < len(set(map(as_group, sheet.column(at)))) < len(sheet.rows)
