"""Turns a table's cells, as people and programs write them, into labels and groups."""

import re
from collections import Counter
from unicodedata import normalize

from fitgap.data.naming import tidy
from fitgap.data.spreadsheet import Sheet
from fitgap.errors import FitgapError, some

# Spelt out, since Na and None can be classes.
_MISSING = {
    *("NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "#N/A", "#NA", "<NA>", "<na>", "(blank)"),
    *("NaN", "nan", "NAN", "NULL", "null", "Null", "\\N", "#VALUE!", "#REF!", "??", "???", "--"),
}
_MISSING_SIGNS = {"?", "-", ".", "\N{EN DASH}", "\N{EM DASH}"}
_NO_GROUP = {"none", "unknown", "missing", *map(str.casefold, _MISSING), *_MISSING_SIGNS}
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_LIST = re.compile(r"""(?:\{"choices":\s*)?\[((?:\s*(?:"[^"]*"|'[^']*'|\d+)\s*,?)*)\]\}?""")
_ITEM = re.compile(r""""([^"]*)"|'([^']*)'|(\d+)""")
_JOINER = " + "


def as_labels(cells: list[str]) -> list[str]:
    """Return the label in each cell of a column, or "" where it is missing."""
    labels = {cell: _plain_number(_unlisted(tidy(cell))) for cell in set(cells)}
    # Where signs such as + are classes, so are - and ?.
    signs = {label for label in labels.values() if len(label) == 1 and not label.isalnum()}
    missing = _MISSING if signs - _MISSING_SIGNS else _MISSING | _MISSING_SIGNS
    return ["" if labels[cell] in missing else labels[cell] for cell in cells]


def as_group(cell: str) -> str:
    """Return what all spellings of a group share, or "" where it is missing."""
    group = _plain_number(tidy(normalize("NFKC", cell))).casefold()
    return "" if group in _NO_GROUP else group.replace(" ", "")


def one_hot_labels(sheet: Sheet, free: list[int]) -> tuple[list[int], list[str]] | None:
    """Return the one-hot columns among those that are `free`, and each row's label."""
    columns = {at: _as_flags(sheet.column(at)) for at in free}
    flags = {at: found for at, found in columns.items() if found}
    names = [tidy(sheet.header[at]) for at in flags]
    marked = [
        sorted(name for name, flag in zip(names, row, strict=True) if flag)
        for row in zip(*flags.values(), strict=True)
    ]
    # Columns such as smoker and male hold 0 and 1 too, but seldom just one 1 in a row.
    is_mostly_single = sum(len(row) == 1 for row in marked) >= 0.75 * len(marked)
    if len(flags) < 2 or not (is_mostly_single or is_roboflow(sheet)):
        return None
    for at, found in flags.items():
        if None in found:
            line, cells = sheet.rows[found.index(None)]
            raise FitgapError(
                f"{sheet.name}, line {line}: the one-hot column {sheet.header[at]} holds "
                f"{cells[at]!r}. Make it 0 or 1, or remove the row."
            )
    return list(flags), [_JOINER.join(n for n in row if n != "Unlabeled") for row in marked]


def is_roboflow(sheet: Sheet) -> bool:
    """Say whether a table is Roboflow's, in which every column but the first is a class."""
    return sheet.name.rpartition("/")[2] == "_classes.csv"


def several_labels_notes(labels: list[str]) -> list[str]:
    """Name the labels that seem to be lists of others."""
    classes = set(labels) - {""}
    words = {label: set(re.split(r"\s*[;|,+]\s*|\s+", label)) for label in classes}
    uses = Counter(word for found in words.values() for word in found)

    def is_several(label: str) -> bool:
        listed = set(re.split(r"\s*[;|,+/]\s*", label))
        if any(len(parts) > 1 and parts <= classes for parts in (listed, words[label])):
            return True
        is_recombined = len(words[label]) > 1 and all(uses[word] > 2 for word in words[label])
        is_separated = bool(re.search(r"\w\s*[;|]\s*\w| \+ ", label))
        return is_separated or (is_recombined and bool(words[label] & classes))

    several = sorted(filter(is_several, classes))
    if not several:
        return []
    return [
        f"Several labels in one cell: {some(map(repr, several), 4)}. Each joins two or more other "
        "classes, and is read as a class of its own, since an image has only one."
    ]


def _as_flags(cells: list[str]) -> list[bool | None]:
    """What each cell says, if nearly all are 0 or 1. A missing one is 0, and a faulty one None."""

    def meaning(cell: str) -> bool | None:
        try:
            return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".")))
        except ValueError:
            return {"true": True, "false": False}.get(cell.lower())

    known = {cell: False if not cell or cell in _MISSING else meaning(cell) for cell in set(cells)}
    flags = [known[cell] for cell in cells]
    return flags if any(known) and flags.count(None) <= len(flags) / 10 else []


def _unlisted(cell: str) -> str:
    """JSON and pandas write several labels, or one, as a list."""
    match = _LIST.fullmatch(cell)
    return _JOINER.join(sorted(map("".join, _ITEM.findall(match[1])))) if match else cell


def _plain_number(cell: str) -> str:
    """1.0 is how pandas and some spreadsheets write 1."""
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(cell)) else cell
