"""Images to be classified: single files, and sets with or without labels."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from fitgap.data.source import Entry, PixelRange, Skipped, Source, left_out_notes, printable
from fitgap.data.sources import COLUMN_OPTIONS, arrays, is_set, is_tree, open_source, table_source
from fitgap.errors import FitgapError
from fitgap.settings import DataSettings


def open_loose(
    names: Sequence[str],
    trained_on: DataSettings,
    trained_range: PixelRange | None,
    resources: ExitStack,
) -> list[Source]:
    """Open a source for each set among `names`, and one for each stretch of single files.

    Args:
        trained_on, trained_range: how tables and arrays were read for training.
    """
    sources: list[Source] = []
    for are_sets, stretch in groupby(names, is_set):
        if are_sets:
            sources += [_open_set(name, trained_on, trained_range, resources) for name in stretch]
        else:
            sources.append(_single_files([Path(name).expanduser() for name in stretch]))
    return sources


def _single_files(paths: list[Path]) -> Source:
    entries = [Entry(printable(path), "", "") for path in paths]
    return Source("", entries, lambda positions: [paths[at] for at in positions])


def _open_set(
    name: str, trained_on: DataSettings, trained_range: PixelRange | None, resources: ExitStack
) -> Source:
    kept, path = ["channels", "pixel_range"], Path(name).expanduser()
    if name.lower().endswith(table_source.SUFFIXES):
        kept += ["image_root", *COLUMN_OPTIONS]
    elif is_tree(name) and not (path.is_dir() and arrays.files_in(path)):
        kept += ["labels_from", *COLUMN_OPTIONS]
    settings = DataSettings(data=name, **{field: getattr(trained_on, field) for field in kept})
    try:
        source = resources.enter_context(
            open_source(settings, for_training=False, trained_range=trained_range)
        )
    except FitgapError as error:
        # A reason is shown after the name, within a sentence.
        reason = re.sub(f"^{re.escape(str(path))} ", "it ", str(error)).removesuffix(".")
        return Source("", [], lambda _: [], skipped=[Skipped(printable(Path(name)), reason)])
    return replace(source, notes=source.notes + left_out_notes(source.left_out))
