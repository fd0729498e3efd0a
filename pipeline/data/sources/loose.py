"""Images to be classified: single files, and sets with or without labels."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from fitgap.data.source import Entry, PixelRange, Raw, Skipped, Source, left_out_notes, printable
from fitgap.data.sources import (
    COLUMN_OPTIONS,
    array_values,
    arrays,
    is_set,
    is_tree,
    open_source,
    table_source,
)
from fitgap.errors import FitgapError, some
from fitgap.settings import DataSettings

# The name of a file or a set; or one image, as the bytes of a file or as its pixels.
Loose = str | bytes | Image.Image | np.ndarray


def open_loose(
    images: Sequence[Loose],
    trained_on: DataSettings,
    trained_range: PixelRange | None,
    resources: ExitStack,
) -> list[Source]:
    """Open a source for each set among `images`, and one for each stretch of single ones.

    Args:
        trained_on, trained_range: how tables and arrays were read for training.
    """
    sources: list[Source] = []
    stretches = groupby(
        enumerate(images), lambda each: isinstance(each[1], str) and is_set(each[1])
    )
    for are_sets, stretch in stretches:
        if are_sets:
            sources += [_open_set(str(x), trained_on, trained_range, resources) for _, x in stretch]
        else:
            sources.append(_single_images(dict(stretch), trained_on, trained_range))
    return sources


def nothing_readable(skipped: Sequence[Skipped]) -> FitgapError:
    """Return the error for when every image was skipped."""
    reasons = some((f"{file.path} ({file.reason})" for file in skipped), limit=3)
    return FitgapError(f"No image could be read: {reasons or 'none was given'}.")


def _single_images(
    images: dict[int, Loose], trained_on: DataSettings, trained_range: PixelRange | None
) -> Source:
    """One that is in memory is named by its place in the list."""

    def raw(image: Loose) -> Raw:
        if isinstance(image, np.ndarray):
            return _in_bytes(image, trained_on, trained_range)
        return Path(image).expanduser() if isinstance(image, str) else image

    raws = [*map(raw, images.values())]
    entries = [
        Entry(printable(each) if isinstance(each, Path) else f"images[{place}]", "", "")
        for place, each in zip(images, raws, strict=True)
    ]
    return Source("", entries, lambda positions: [raws[at] for at in positions])


def _in_bytes(image: np.ndarray, trained_on: DataSettings, trained_range: PixelRange | None) -> Raw:
    """Read one array as a file of arrays would be read."""
    stack, is_plain = image[None], image.dtype == np.uint8 and image.shape[2:] in ((3,), (4,))
    try:
        first = not is_plain and array_values.is_channels_first("it", stack, trained_on.channels)
        ends = trained_on.pixel_range or array_values.pixel_range({"it": stack}, trained_range)
    except FitgapError as error:
        return error
    return array_values.to_uint8(stack, first, ends)[0]


def like_training(name: str, trained_on: DataSettings) -> DataSettings:
    """Return the settings that read another set as a run's own was read, as far as they apply."""
    kept, path = ["channels", "pixel_range"], Path(name).expanduser()
    if name.lower().endswith(table_source.SUFFIXES):
        kept += ["image_root", *COLUMN_OPTIONS]
    elif is_tree(name) and not (path.is_dir() and arrays.files_in(path)):
        kept += ["labels_from", *COLUMN_OPTIONS]
    return DataSettings(data=name, **{field: getattr(trained_on, field) for field in kept})


def _open_set(
    name: str, trained_on: DataSettings, trained_range: PixelRange | None, resources: ExitStack
) -> Source:
    settings, path = like_training(name, trained_on), Path(name).expanduser()
    try:
        source = resources.enter_context(
            open_source(settings, for_training=False, trained_range=trained_range)
        )
    except FitgapError as error:
        # A reason is shown after the name, within a sentence.
        reason = re.sub(f"^{re.escape(str(path))} ", "it ", str(error)).removesuffix(".")
        return Source("", [], lambda _: [], skipped=[Skipped(printable(Path(name)), reason)])
    return replace(source, notes=source.notes + left_out_notes(source.left_out))
