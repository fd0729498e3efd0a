"""Two runs side by side: in the terminal, on a page and in CSV tables."""

from collections.abc import Iterator
from dataclasses import astuple, fields
from pathlib import Path

from fitgap.data.collection import Collection
from fitgap.errors import some
from fitgap.files import write_csv
from fitgap.report.console import TextTable, say, show_fields, show_table
from fitgap.report.figures import GREEN, GREY, RED, interval_figure
from fitgap.report.page import figure_path, write_page
from fitgap.report.predictions import save_records
from fitgap.report.reasons import thumbnail
from fitgap.scoring.versus import ChangedAnswer, PairedChange, Versus

_PICTURES, _SIDE, _CLASSES_SHOWN = 24, 128, 20
_COLOURS = {"better": GREEN, "worse": RED}


def show_versus(found: Versus, folder: Path) -> None:
    show_fields([("Old", found.old), ("New", found.new), ("Data", found.data)])
    show_table(_table(found))
    say()
    say(found.headline, style="bold")
    for remark in _remarks(found):
        say(remark)
    say()
    show_fields([("Report", str(folder / "report.html"))])


def write_versus_page(folder: Path, found: Versus, collection: Collection) -> None:
    """Write the page, its figures and its tables."""
    header = ("class", *(each.name for each in fields(PairedChange)))
    write_csv(folder / "classes.csv", header, [(n, *astuple(c)) for n, c in found.by_class.items()])
    galleries = {"mended": found.mended, "broken": found.broken}
    for name, answers in galleries.items():
        save_records(folder / f"{name}.csv", ChangedAnswer, answers)
        galleries[name] = answers[:: 1 + max(0, len(answers) - 1) // _PICTURES]
        for number, answer in enumerate(galleries[name], 1):
            pixels = collection.images[collection.paths.index(answer.path)]
            thumbnail(pixels, _SIDE).save(figure_path(folder, f"{name}-{number}"))
    bars = [
        (name[:30], 100 * c.change, (100 * c.low, 100 * c.high), _COLOURS.get(c.verdict, GREY))
        for name, c in _rows(found)
    ]
    figure = interval_figure("Change in accuracy", "points, with 95% intervals", bars)
    figure.axes[0].axvline(0, color=GREY, linestyle="--")
    write_page(
        folder,
        "versus.html",
        {"change": figure},
        found=found,
        table=_table(found),
        remarks=[*_remarks(found)],
        galleries=galleries,
    )


def _rows(found: Versus) -> list[tuple[str, PairedChange]]:
    """Of many classes, those that changed the most."""
    rows = [("all shared classes" if found.only_old or found.only_new else "all", found.overall)]
    if found.with_earlier_labels:
        rows.append(("with the earlier labels", found.with_earlier_labels))
    by_size = sorted(found.by_class, key=lambda name: -abs(found.by_class[name].change))
    marks = dict.fromkeys(found.only_new, " (new)") | dict.fromkeys(found.only_old, " (gone)")
    shown = sorted(by_size[:_CLASSES_SHOWN])
    return [*rows, *((name + marks.get(name, ""), found.by_class[name]) for name in shown)]


def _table(found: Versus) -> TextTable:
    rows = [
        (
            name,
            f"{c.count:,}",
            f"{c.old:.1%}",
            f"{c.new:.1%}",
            f"{100 * c.change:+z.1f}",
            f"{100 * c.low:+z.1f} to {100 * c.high:+z.1f}",
            f"{c.mended:,}",
            f"{c.broken:,}",
        )
        for name, c in _rows(found)
    ]
    return TextTable(
        ("", "images", "old", "new", "change", "95% interval", "mended", "broken"), rows
    )


def _remarks(found: Versus) -> Iterator[str]:
    if found.verdict == "unclear":
        yield "More labelled images that neither run has seen would narrow that: see --data."
    for run, classes in (("new", found.only_new), ("old", found.only_old)):
        if classes:
            yield f"Only the {run} run knows {some(classes)}, so the verdict leaves those out."
    if earlier := found.with_earlier_labels:
        yield (
            "Some labels have changed. If a model suggested those changes, they favour it. With "
            f"the earlier labels, the verdict is: {earlier.verdict}."
        )
    for run, count in found.out_of_fold.items():
        if count:
            yield f"The {run} run trained on {count:,} of these, and answers them out of fold."
    yield from found.notes
