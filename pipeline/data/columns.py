"""Works out what a table's columns hold."""

import re
from collections.abc import Mapping, Sequence

from fitgap.data.naming import spaced

Chosen = Mapping[str, str | None]  # the header of a role's column, where the user has named it

# Usual headers for each role, best first, without case, spaces or punctuation.
HEADERS = {
    "path": "path filepath imagepath imgpath filename file imagename imagefile image img fname "
    "imageid id name",
    "label": "label labels class classname category target y choice",
    "split": "split set subset partition isvalid",
    "group": " ".join(
        noun + ending
        for noun in ("group", "patient", "subject", "video")
        for ending in ("", "id", "no", "number", "name")
    ),
}
_SHOT_OFTEN = re.compile(
    r"(group|patient|subject|video|lesion|case|study|series|exam|session|visit|specimen|slide|scan"
    r"|scene|sequence|seq|clip|track|burst|individual|person|participant|driver|writer)"
    r"(id|uid|instanceuid|no|num|number|name)?"
)
_NO_RELATIVES = re.compile(r"class|label|categor|annotat|project|licen[cs]e|split|fold")


def match_columns(header: Sequence[str], chosen: Chosen) -> dict[str, list[int]]:
    """Return the columns that could play each role, best first."""
    cells = [simplify(cell) for cell in header]
    taken = {simplify(name) for name in chosen.values() if name}
    if "x" in cells and "x" not in taken:  # then y is a coordinate
        taken.add("y")
    columns = {}
    for role, usual in HEADERS.items():
        name = chosen.get(role)
        names = [simplify(name)] if name else [n for n in usual.split() if n not in taken]
        if matches := [cells.index(name) for name in names if name in cells]:
            columns[role] = matches
    return columns


def hints_at_relatives(header: str) -> bool:
    """Say whether rows that share a cell in this column may show one thing, as with `lesion_id`."""
    if _SHOT_OFTEN.fullmatch(simplify(header)):
        return True
    is_id = re.search(r"[ _.-]u?id$", spaced(header))
    return bool(is_id) and not _NO_RELATIVES.search(header.lower())


def simplify(header: str) -> str:
    """Return a header without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", header.casefold())
