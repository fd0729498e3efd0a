"""One self-contained HTML page, with each of its figures also saved as a PNG."""

import base64
import warnings
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from fitgap.files import recorded, replacing

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def figure_path(folder: Path, name: str) -> Path:
    (folder / "figures").mkdir(exist_ok=True)
    return recorded(folder / "figures" / f"{name}.png")


def render(template: str, **content: Any) -> str:
    """Return a page, in which all of `content` stays text."""
    return _TEMPLATES.get_template(template).render(**content)


def write_page(folder: Path, template: str, figures: dict[str, Figure], **content: Any) -> None:
    """Save `figures`, then `folder/report.html`. The template embeds any PNG by its name."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a class name in a script that the font lacks
        for name, figure in figures.items():
            figure.savefig(figure_path(folder, name), dpi=150)

    def png(name: str) -> str:
        encoded = base64.b64encode(figure_path(folder, name).read_bytes()).decode()
        return f"data:image/png;base64,{encoded}"

    html = render(template, png=png, figures=figures, **content)
    with replacing(folder / "report.html") as scratch:
        scratch.write_text(html, encoding="utf-8")
