"""Images to be classified: single files, and folders or archives with or without labels."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from fitgap.data.source import Entry, Skipped, Source
from fitgap.data.sources import arrays, containers, layout, open_source, table
from fitgap.errors import FitgapError
from fitgap.settings import DataSettings


def open_loose(
    names: Sequence[str], trained_on: DataSettings, resources: ExitStack
) -> list[Source]:
    """A source for each set among `names`, and one for each stretch of single files.

    Args:
        trained_on: how tables and arrays were read for training.
    """
    sources: list[Source] = []
    singles: list[Path] = []
    for name in names:
        path = Path(name).expanduser()
        try:
            source = _open_set(name, path, trained_on, resources)
        except FitgapError as error:
            source = Source("", [], lambda _: [], skipped=[Skipped(_printable(path), str(error))])
        if source is None:
            singles.append(path)
        else:
            sources += [_single_files(singles), source]
            singles = []
    return [
        source for source in (*sources, _single_files(singles)) if source.entries or source.skipped
    ]


def _single_files(paths: list[Path]) -> Source:
    entries = [Entry(_printable(path), "", "") for path in paths]
    return Source("", entries, lambda positions: [paths[at] for at in positions])


def _open_set(
    name: str, path: Path, trained_on: DataSettings, resources: ExitStack
) -> Source | None:
    suffix = path.suffix.lower()
    if path.is_dir():
        files = containers.list_folder(path)
        if layout.has_image_folders(files) or not arrays.files_in(path):
            return _every_image(path, files)
    elif path.name.lower().endswith(containers.ARCHIVE_SUFFIXES):
        return _every_image(path, containers.list_archive(path, resources))
    elif suffix not in (*arrays.SUFFIXES, *table.SUFFIXES) and not name.startswith("tfds:"):
        return None
    settings = DataSettings(
        data=name, channels=trained_on.channels, pixel_range=trained_on.pixel_range
    )
    if suffix in table.SUFFIXES:
        columns = ("image_root", "path_column", "label_column", "split_column")
        settings = replace(settings, **{name: getattr(trained_on, name) for name in columns})
    return resources.enter_context(open_source(settings))


def _every_image(origin: Path, files: list[containers.File]) -> Source:
    images, labelled = layout.image_files(origin, files), {}
    with suppress(FitgapError):  # it has no classes
        labelled = {entry.path: entry for entry in layout.label_files(origin, files).entries}
    prefix = _printable(origin)
    entries = [
        labelled.get("/".join(file.parts), Entry("", "", ""))._replace(
            path="/".join((prefix, *file.parts))
        )
        for file in images
    ]
    return Source("", entries, layout.reader(images))


def _printable(path: Path) -> str:
    return path.as_posix().encode("utf-8", "backslashreplace").decode()
