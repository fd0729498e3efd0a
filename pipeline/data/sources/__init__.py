"""Readers for each thing that `--data` can name."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fitgap.data.source import PixelRange, Source
from fitgap.data.sources import arrays, containers, folder_source, sample, sifting, table_source
from fitgap.errors import FitgapError
from fitgap.framework import quiet_imports
from fitgap.settings import DataSettings
from fitgap.settings.checks import option

COLUMN_OPTIONS = ("path_column", "label_column", "split_column", "group_column")


@contextmanager
def open_source(
    settings: DataSettings, for_training: bool = True, trained_range: PixelRange | None = None
) -> Iterator[Source]:
    """Open the source that `settings.data` names. It can be read until the block ends.

    Args:
        for_training: if false, it needs no labels, and an image without one has an empty one.
        trained_range: that of the arrays that a model trained on, which other arrays may share.
    """
    with ExitStack() as resources:
        yield _open(settings, for_training, trained_range, resources)


def is_set(name: str) -> bool:
    """Say whether a name is that of many images, and not one."""
    suffixes = (*arrays.SUFFIXES, *table_source.SUFFIXES)
    return is_tree(name) or name.startswith("tfds:") or name.lower().endswith(suffixes)


def is_tree(name: str | None) -> bool:
    """Say whether a name is that of a folder or an archive."""
    if not name:
        return False
    return Path(name).expanduser().is_dir() or name.lower().endswith(containers.ARCHIVE_SUFFIXES)


def _open(
    settings: DataSettings,
    for_training: bool,
    trained_range: PixelRange | None,
    resources: ExitStack,
) -> Source:
    name = settings.data
    _check_options_apply(settings)
    if name is None:
        return sample.draw_sample()
    if str(name).startswith("tfds:"):
        with quiet_imports():
            from fitgap.data.sources.tfds import open_tfds
        return open_tfds(name.removeprefix("tfds:"), for_training, resources)

    path = Path(name).expanduser()
    if not name or not path.exists():
        raise FitgapError(f"--data {name} does not exist.")
    from_files = folder_source.label_files if for_training else folder_source.every_image
    if path.is_dir():
        files = containers.list_folder(path)
        array_files = arrays.files_in(path)
        if array_files and not sifting.has_image_folders(files):
            _refuse_options(settings, ("labels_from", *COLUMN_OPTIONS), "image files")
            return arrays.open_arrays(array_files, settings, for_training, trained_range, resources)
        return from_files(path, files, settings)
    if path.suffix.lower() in arrays.SUFFIXES:
        array_files = arrays.with_siblings(path)
        return arrays.open_arrays(array_files, settings, for_training, trained_range, resources)
    if path.suffix.lower() in table_source.SUFFIXES:
        return table_source.open_table(path, settings, for_training)
    if path.name.lower().endswith(containers.ARCHIVE_SUFFIXES):
        return from_files(path, containers.list_archive(path, resources), settings)
    raise FitgapError(
        f"--data {name} is not a kind that fitgap reads. "
        "Give a folder, a zip, a tar, a table (CSV or JSON), an .h5, an .npz or tfds:NAME."
    )


def _check_options_apply(settings: DataSettings) -> None:
    is_table = str(settings.data).lower().endswith(table_source.SUFFIXES)
    if not is_table:
        _refuse_options(settings, ["image_root"], "a table, such as a CSV file")
    if not is_tree(settings.data):
        _refuse_options(settings, ["labels_from"], "a folder or an archive of images")
        if not is_table:
            _refuse_options(settings, COLUMN_OPTIONS, "a table, or a folder that holds one")


def _refuse_options(settings: DataSettings, fields: Sequence[str], needed: str) -> None:
    for field in fields:
        if getattr(settings, field):
            raise FitgapError(f"{option(field)} applies only when --data names {needed}.")
