"""The terminal, and the pieces that every command prints."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LISTED = 10
_TABLE_WIDTH = 80


class TextTable(NamedTuple):
    """Text for the terminal or a page. The first column names the row."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def console(stderr: bool = False) -> Console:
    """Return a console without markup, so that a class called [red] stays text."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def plain(text: str) -> str:
    """Replace the characters that the terminal lacks, or by which a file name could drive it."""
    encoding = console().encoding
    return _CONTROL.sub("?", text).encode(encoding, "replace").decode(encoding)


def say(text: str = "", style: str | None = None) -> None:
    """Print without breaking lines, so that a path or a command can be copied whole."""
    console().print(plain(text), style=style, soft_wrap=True)


def show_fields(fields: Iterable[tuple[str, str]]) -> None:
    """Print each value after its name."""
    for name, value in fields:
        console().print(f"{name:<10}", style="bold", end="")
        say(value)


def show_list(heading: str, lines: Sequence[str], rest_in: str) -> None:
    """Print a heading and the first few lines, if there are any."""
    if lines:
        say(heading, style="yellow")
        for line in lines[:_LISTED]:
            say(f"  {line}")
        if len(lines) > _LISTED:
            say(f"  and {len(lines) - _LISTED:,} more: see {rest_in}")


def show_table(content: TextTable) -> None:
    """Print a table within 80 columns. A cell that is too long for that is folded."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for number, name in enumerate(content.header):
        table.add_column(name, justify="right" if number else "left", overflow="fold")
    for row in content.rows:
        table.add_row(*map(plain, row))
    say()
    console().print(table, width=_TABLE_WIDTH)


def counted(count: int, noun: str) -> str:
    """Return a number with its noun, such as "2 images"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
