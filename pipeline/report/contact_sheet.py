"""Pictures of the groups of duplicates and of relatives, for checking them by eye."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from fitgap.data.audit import Audit
from fitgap.data.collection import Collection
from fitgap.files import recorded

RELATIVES_SHEET = "relatives.png"

_TILE, _MARGIN, _CAPTION, _FONT_SIZE = 96, 8, 16, 12
_TILES_PER_ROW, _TILES_PER_GROUP, _GROUPS = 10, 5, 100


class _Group(NamedTuple):
    caption: str
    paths: list[str]
    colour: str = "black"


def save_contact_sheet(path: Path, audit: Audit, collection: Collection) -> None:
    """Draw the duplicates, numbered by their place in `audit.duplicates`. Conflicts are red."""
    conflicted = {name for conflict in audit.label_conflicts for name in conflict}
    conflicts, others = [], []
    for number, names in enumerate(audit.duplicates, 1):
        caption = f"{number}: {len(names)} images"
        if names[0] in conflicted:
            conflicts.append(_Group(f"{caption}, labels differ", names, "red"))
        else:
            others.append(_Group(caption, names))
    _draw(conflicts + others, collection).save(recorded(path))


def save_relatives_sheet(folder: Path, audit: Audit, collection: Collection) -> None:
    """Draw the examples of each kind of relatives, under its reason, if there are any."""
    kinds = audit.relatives or []
    groups = [_Group(f"These {kind.reason}", names) for kind in kinds for names in kind.examples]
    if groups:
        _draw(groups, collection).save(recorded(folder / RELATIVES_SHEET))


def _draw(groups: list[_Group], collection: Collection) -> Image.Image:
    position = {name: at for at, name in enumerate(collection.paths)}
    width, row_height = _TILES_PER_ROW * (_TILE + _MARGIN), _TILE + _CAPTION + _MARGIN
    sheet = Image.new("RGB", (width, _GROUPS * row_height + _MARGIN), "white")
    pen = ImageDraw.Draw(sheet)
    left = top = _MARGIN
    for caption, names, colour in groups[:_GROUPS]:
        shown = collection.images[np.array([position[name] for name in names[:_TILES_PER_GROUP]])]
        span = max(len(shown) * _TILE, int(pen.textlength(caption, font_size=_FONT_SIZE)))
        if left + span > width:
            left, top = _MARGIN, top + row_height
        pen.text((left, top), caption, fill=colour, font_size=_FONT_SIZE)
        for number, pixels in enumerate(shown):
            tile = Image.fromarray(pixels).resize((_TILE - 1, _TILE - 1))
            sheet.paste(tile, (left + number * _TILE, top + _CAPTION))
        left += span + _MARGIN
    return sheet.crop((0, 0, width, top + row_height))
