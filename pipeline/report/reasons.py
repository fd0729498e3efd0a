"""Why a run gave some answers: the pictures, the page and the lines in the terminal."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image

from fitgap.errors import some
from fitgap.explain.reasons import Reasons
from fitgap.files import read_json
from fitgap.report.console import TextTable, say, show_fields, show_table
from fitgap.report.page import figure_path, write_page

_SIDE, _NEIGHBOUR_SIDE = 160, 96  # pixels at most, since each page holds all its pictures
_TINT = 0.55


def save_reason_pictures(
    folder: Path, number: int, image: np.ndarray, heat: np.ndarray, neighbours: Sequence[np.ndarray]
) -> None:
    """Save an image, the same under its map, and its neighbours."""
    picture = thumbnail(image, _SIDE)
    smooth = Image.fromarray(heat.astype(np.float32)).resize(picture.size, Image.Resampling.BICUBIC)
    colours = Image.fromarray(colormaps["inferno"](np.asarray(smooth), bytes=True)[..., :3])
    pictures = {
        "image": picture,
        "map": Image.blend(picture.convert("L").convert("RGB"), colours, _TINT),
        **{f"near-{n}": thumbnail(each, _NEIGHBOUR_SIDE) for n, each in enumerate(neighbours, 1)},
    }
    for name, each in pictures.items():
        each.save(figure_path(folder, f"why-{number}-{name}"))


def thumbnail(pixels: np.ndarray, side: int) -> Image.Image:
    """Return an image, shrunk if it is more than `side` high or wide."""
    picture = Image.fromarray(pixels)
    picture.thumbnail((side, side))
    return picture


def write_reasons_page(folder: Path, run: Path, notes: Sequence[str]) -> None:
    reasons = read_json(folder / Reasons.FILE, Reasons)
    write_page(folder, "reasons.html", {}, reasons=reasons, run=run, notes=notes)


def show_reasons(reasons: Reasons, folder: Path, notes: Sequence[str]) -> None:
    for note in notes:
        say(note, style="yellow")
    rows = []
    for each in reasons.images:
        votes = Counter(neighbour.label for neighbour in each.neighbours).most_common()
        nearest = some(f"{label} ({count})" for label, count in votes)
        rows.append((each.path, each.predicted, f"{each.confidence:.1%}", nearest))
    show_table(TextTable(("path", "label", "confidence", "nearest in training"), rows))
    say()
    show_fields([("Report", str(folder / "report.html"))])
