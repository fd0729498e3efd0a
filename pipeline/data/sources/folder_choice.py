"""Chooses among the readings of a folder, or refuses and shows them."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from fitgap.data.columns import simplify
from fitgap.data.naming import Kind, are_usual_classes, class_key, kind_of
from fitgap.data.sources.folder_levels import (
    CLEAR_LEAD,
    LEAST_WEIGHT,
    Evidence,
    Reading,
    clear_winner,
)
from fitgap.data.sources.folder_tree import Tree
from fitgap.data.sources.table_rows import LabelTable
from fitgap.errors import FitgapError, some

TABLES = "tables"

_BOX_HEADERS = {"xmin", "x1", "bbox", "bboxx"}  # then rows are objects, and not whole images
_UNALTERED = re.compile("orig|raw|colou?r|rgb", re.IGNORECASE)


def choose(
    origin: Path, tree: Tree, tables: list[LabelTable], insisted: str | None
) -> tuple[Reading, list[str]]:
    """Return the reading that the user insists on, or else the clear best with notes on others."""
    readings = tree.readings()
    labelled = [table for table in tables if table.label_source]
    if labelled:
        readings.append(_table_reading(tree, labelled, readings))
    if insisted is not None:
        for reading in readings:
            if reading.choice == insisted:
                return reading, []
        raise _refusal(f"--labels-from {insisted} fits nothing in {origin}.", readings, tables)

    winner = clear_winner(readings)
    if winner is None and not readings and not tables:
        raise FitgapError(
            f"Found no classes in {origin}. It needs at least two class folders, file names like "
            "cat.0.jpg, or a table of paths and labels."
        )
    if winner is None or (winner.choice != TABLES and _is_outweighed(tree, winner, tables)):
        raise _refusal(f"It is not clear what the classes in {origin} are.", readings, tables)
    _check_for_versions(origin, tree, winner, readings)
    return winner, _other_readings(winner, readings)


def _other_readings(winner: Reading, readings: list[Reading]) -> list[str]:
    """Name the folders inside the classes that could have been the classes themselves."""
    return [
        f"The {other.description} ({some(other.classes, 4)}) recur inside the classes. If they "
        f"are the real classes, give --labels-from {other.choice}"
        for other in readings[readings.index(winner) + 1 :]
        if other.recurs and kind_of(other.classes) not in (Kind.SERIALS, Kind.INDICES)
    ]


def _table_reading(tree: Tree, tables: list[LabelTable], others: list[Reading]) -> Reading:
    """Tables outweigh names and numbered folders, and tie with class folders that differ."""
    rows = (row for table in tables for row in table.rows)
    labels = {row.fits[0].parts: row.label for row in rows if row.label and row.fits}
    theirs = [labels.get(file.parts, "") for file in tree.photos]
    named = sum(bool(theirs[at]) for at in tree.training)
    words = f"they label {named:,} of {len(tree.training):,} training images"
    classes = sorted(set(labels.values()))
    rival = clear_winner(others)
    viable = [r.weight for r in others if r.weight >= LEAST_WEIGHT and len(r.classes) > 1]
    if viable and named < len(tree.training) / 2:
        weight = max(viable) - CLEAR_LEAD
    elif rival is None or not viable:
        weight = max(viable, default=0) + CLEAR_LEAD
    elif _adds_nothing(theirs, tree.labels(rival), rival) or _is_aside(tables, classes, rival):
        weight = rival.weight - CLEAR_LEAD
    else:
        weight = rival.weight if rival.weight > 0 else CLEAR_LEAD
        words += f", and disagree with the {rival.description}"
    names = some((table.name for table in tables), 3)
    return Reading(TABLES, f"labels in {names}", classes, [Evidence(weight, words)])


def _is_aside(tables: list[LabelTable], classes: list[str], rival: Reading) -> bool:
    """Whether tables beside class folders are about something else, such as boxes or licences."""
    if rival.depth is None or rival.weight <= 0:
        return False
    if all(_BOX_HEADERS & set(map(simplify, table.sheet.header)) for table in tables):
        return True
    is_apart = set(map(class_key, classes)).isdisjoint(map(class_key, rival.classes))
    return is_apart and are_usual_classes(rival.classes) and not are_usual_classes(classes)


def _adds_nothing(in_table: list[str], in_tree: list[str], reading: Reading) -> bool:
    """File names that agree with a table by luck usually leave some of its images unlabelled."""
    has_gaps = any(ours and not theirs for ours, theirs in zip(in_table, in_tree, strict=True))
    return _sort_alike(in_table, in_tree) and not (reading.depth is None and has_gaps)


def _sort_alike(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether two lists of labels differ only in what they call the classes."""
    pairs = {
        (class_key(a), class_key(b)) for a, b in set(zip(ours, theirs, strict=True)) if a and b
    }
    return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


def _is_outweighed(tree: Tree, reading: Reading, tables: list[LabelTable]) -> bool:
    """Whether weak evidence stands beside a table whose labels may be under an unusual header."""
    if reading.weight > 0 or any(table.label_source for table in tables):
        return False
    label_of = dict(zip((file.parts for file in tree.photos), tree.labels(reading), strict=True))
    for table in tables:
        on_line = {row.line: label_of.get(row.fits[0].parts, "") for row in table.rows if row.fits}
        ours = [on_line.get(line, "") for line, _ in table.sheet.rows]
        columns = table.possible_labels().values()
        if columns and not any(_sort_alike(ours, cells) for cells in columns):
            return True
    return False


def _check_for_versions(origin: Path, tree: Tree, winner: Reading, readings: list[Reading]) -> None:
    """Versions of one photo may be named in any way, so they cannot be kept together."""
    if winner.depth is None:
        return
    for outer in readings[: readings.index(winner)]:
        if kind_of(outer.classes) is not Kind.VERSIONS:
            continue
        held = {
            version: file.parts[: file.parts.index(version) + 1]
            for file, version, label in zip(
                tree.photos, tree.labels(outer), tree.labels(winner), strict=True
            )
            if label and version in file.parts
        }
        if len(held) < 2:
            continue
        version = held[min(held, key=lambda name: (not _UNALTERED.search(name), name))]
        advice = f"Unpack it, and give one version as --data, such as {'/'.join(version)}."
        if origin.is_dir():
            advice = (
                f"Give one version, such as --data {shlex.quote(str(origin.joinpath(*version)))}"
            )
        raise FitgapError(
            f"In {origin}, {some(sorted(held))} look like versions of the same images, which would "
            f"be both trained on and scored. {advice}\n"
            f"To use them all, give --labels-from {winner.choice}"
        )


def _refusal(opening: str, readings: list[Reading], tables: list[LabelTable]) -> FitgapError:
    lines = [opening]
    if not any(table.label_source for table in tables):
        likely = [table for table in tables if table.possible_labels()] or tables
        lines += [f"{table.name} names its images. {table.label_advice()}" for table in likely[:3]]
    if readings:
        lines.append("To insist on a reading, give its option:")
    for reading in readings:
        why = "; ".join(item.words for item in reading.evidence)
        found = f"{reading.description} ({some(reading.classes, 4)})"
        lines.append(f"  --labels-from {reading.choice}  the {found}{': ' if why else ''}{why}")
    return FitgapError("\n".join(lines))
