"""A picture of the groups of duplicates, for checking them by eye."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from fitgap.data.audit import Audit
from fitgap.data.collection import Collection

_TILE, _MARGIN, _CAPTION = 96, 8, 16
_TILES_PER_ROW, _TILES_PER_GROUP, _GROUPS = 10, 5, 100


def save_contact_sheet(path: Path, audit: Audit, collection: Collection) -> None:
    """Groups are numbered by their place in `audit.duplicates`, from 1. Conflicts are red."""
    position = {name: at for at, name in enumerate(collection.paths)}
    conflicted = {name for conflict in audit.label_conflicts for name in conflict}
    numbered = sorted(enumerate(audit.duplicates, 1), key=lambda pair: pair[1][0] not in conflicted)
    width, row_height = _TILES_PER_ROW * (_TILE + _MARGIN), _TILE + _CAPTION + _MARGIN
    sheet = Image.new("RGB", (width, _GROUPS * row_height + _MARGIN), "white")
    pen = ImageDraw.Draw(sheet)
    left = top = _MARGIN
    for number, names in numbered[:_GROUPS]:
        shown = collection.images[np.array([position[name] for name in names[:_TILES_PER_GROUP]])]
        if left + len(shown) * _TILE > width:
            left, top = _MARGIN, top + row_height
        conflict = names[0] in conflicted
        caption = f"{number}: {len(names)} images" + ", labels differ" * conflict
        pen.text((left, top), caption, fill="red" if conflict else "black", font_size=12)
        for pixels in shown:
            tile = Image.fromarray(pixels).resize((_TILE - 1, _TILE - 1))
            sheet.paste(tile, (left, top + _CAPTION))
            left += _TILE
        left += _MARGIN
    sheet.crop((0, 0, width, top + row_height)).save(path)
