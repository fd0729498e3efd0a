"""Finds the images, labels and class names in `.npz` and `.h5` files."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fitgap.data.cache import cache_folder
from fitgap.data.source import (
    SPLIT_IN_NAME,
    SPLIT_WORD,
    Entry,
    PixelRange,
    Source,
    file_stamp,
    is_training,
    split_role,
    unlabelled_note,
)
from fitgap.data.sources import array_values
from fitgap.data.sources.containers import check_limits, is_junk
from fitgap.errors import FitgapError, some
from fitgap.settings import DataSettings

SUFFIXES = (".npz", ".h5", ".hdf5")

_KEY_ROLES = {
    **dict.fromkeys(["x", "xs", "image", "images", "img", "imgs", "data", "arr0"], "images"),
    **dict.fromkeys(["y", "ys", "label", "labels", "target", "targets", "arr1"], "labels"),
    **dict.fromkeys(["classes", "listclasses", "classnames", "labelnames", "targetnames"], "names"),
    **dict.fromkeys(["group", "groups"], "groups"),
    **dict.fromkeys(["split", "splits"], "splits"),
}
_SPLIT_IN_KEY = re.compile(SPLIT_WORD)

Arrays = dict[tuple[str, str], tuple[str, Any]]  # the key and array for each (split, role)


def files_in(folder: Path) -> list[Path]:
    """Return the array files that lie directly in a folder."""
    return sorted(
        path for path in folder.iterdir() if path.suffix in SUFFIXES and not is_junk(path.name)
    )


def with_siblings(path: Path) -> list[Path]:
    """Return a file and those named like it but for the split: train_x.h5 brings test_x.h5."""

    def pattern(file: Path) -> str:
        return SPLIT_IN_NAME.sub("*", file.name.lower())

    return sorted({path, *(f for f in files_in(path.parent) if pattern(f) == pattern(path))})


def open_arrays(
    paths: list[Path],
    settings: DataSettings,
    for_training: bool,
    trained_range: PixelRange | None,
    resources: ExitStack,
) -> Source:
    """Make one source of all the images in some array files."""
    notes: list[str] = []
    found = {path: _sort_arrays(path, resources, notes) for path in paths}
    splits = [split for arrays in found.values() for split, role in arrays if role == "images"]
    if len(splits) > len(set(splits)):
        raise FitgapError(f"Several files hold the same split: {some(paths)}. Give one as --data.")
    names = _class_names(found)

    stacks, channels_first, training = {}, {}, []
    entries: list[Entry] = []
    origins: list[tuple[str, int]] = []  # the array and the row of each entry
    for path, arrays in found.items():
        stamp = f"{file_stamp(path)}-{settings.channels}"
        for (split, role), (key, array) in arrays.items():
            if role != "images":
                continue
            name = f"{path.name}:{key}"
            channels_first[name] = array_values.is_channels_first(name, array, settings.channels)
            if (split, "labels") not in arrays and for_training:
                if is_training(split):
                    raise FitgapError(f"{name} has no array of labels beside it, such as y.")
                notes.append(unlabelled_note(len(array), name))
                continue
            labels, given, groups = (
                _column(path, arrays, (split, role), len(array), names)
                for role in ("labels", "splits", "groups")
            )
            if for_training and any(given) and "train" not in map(split_role, set(given)):
                key = arrays[split, "splits"][0]
                raise FitgapError(f"{path.name}:{key} must name the splits: train, val and test.")
            rows = [row for row in range(len(array)) if labels[row] or not for_training]
            if len(rows) < len(array):
                notes.append(unlabelled_note(len(array) - len(rows), name))
            entries += [
                Entry(f"{name}[{row}]", labels[row], stamp, given[row] or split, groups[row])
                for row in rows
            ]
            origins += [(name, row) for row in rows]
            stacks[name] = array
            if any(is_training(given[row] or split) for row in rows):
                training.append(array)

    ends = settings.pixel_range
    if ends is None and for_training and settings.stretch:
        ends = array_values.stretched_range(training)
    ends = ends or array_values.pixel_range(stacks, trained_range)
    entries = [entry._replace(stamp=f"{entry.stamp}-{ends}") for entry in entries]

    def read(positions: Sequence[int]) -> list[np.ndarray]:
        images: list[np.ndarray] = []
        for name, located in groupby((origins[p] for p in positions), key=lambda pair: pair[0]):
            rows = stacks[name][[row for _, row in located]]
            images.extend(array_values.to_uint8(rows, channels_first[name], ends))
        return images

    is_uint8 = all(array.dtype == np.uint8 for array in stacks.values())
    identity = " ".join(str(path.resolve()) for path in paths)
    return Source(
        identity,
        entries,
        read,
        class_order=names,
        notes=notes,
        pixel_range=None if is_uint8 else ends,
        problem=_stray_groups(found),
        reading=f"arrays of images ({some(stacks, 3)}), and the labels beside them",
    )


def _column(
    path: Path, arrays: Arrays, which: tuple[str, str], count: int, class_names: Sequence[str]
) -> list[str]:
    """Each image's label, split or group, as text. Empty if the file has none."""
    if which not in arrays:
        return [""] * count
    key, values = arrays[which]
    names = class_names if which[1] == "labels" else ()
    return array_values.read_labels(f"{path.name}:{key}", values, count, names)


def _class_names(found: dict[Path, Arrays]) -> tuple[str, ...]:
    lists = {
        tuple(array_values.as_text(array))
        for arrays in found.values()
        for (_, role), (_, array) in arrays.items()
        if role == "names"
    }
    if len(lists) > 1:
        raise FitgapError(f"The lists of class names in {some(found)} differ.")
    return lists.pop() if lists else ()


def _sort_arrays(path: Path, resources: ExitStack, notes: list[str]) -> Arrays:
    in_name = SPLIT_IN_NAME.findall(path.stem.lower())
    file_split = in_name[0] if len(in_name) == 1 else ""
    arrays: Arrays = {}
    try:
        loaders = (_npz_loaders if path.suffix.lower() == ".npz" else _h5_loaders)(path, resources)
        for key, load in loaders.items():
            in_key = _SPLIT_IN_KEY.search(key.lower())
            rest = re.sub(r"[\W_]|set|orig", "", _SPLIT_IN_KEY.sub("", key.lower()))
            if role := _KEY_ROLES.get(rest):
                which, array = (in_key[0] if in_key else file_split, role), load()
                # scikit-learn's sets hold both `images` and the same flattened as `data`.
                if which not in arrays or array.ndim > arrays[which][1].ndim:
                    arrays[which] = key, array
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError) as error:
        raise FitgapError(f"Cannot read {path}: {error}") from error
    if not any(role == "images" for _, role in arrays):
        raise FitgapError(
            f"{path} has no array of images under a usual name (x, images, x_train, ...). "
            f"It holds: {some(loaders) or 'nothing'}."
        )
    for which in [which for which in arrays if which[1] == "labels"]:
        if np.all(arrays[which][1][()] == -1):  # how competitions withhold them
            del loaders[arrays.pop(which)[0]]
    _pair_with_images(arrays)
    if "arr_2" in loaders:
        raise FitgapError(f"{path} has unnamed arrays. Save them as x_train=..., y_train=...")
    if unread := sorted(loaders.keys() - {key for key, _ in arrays.values()}):
        notes.append(f"Arrays in {path.name} that are not read: {some(unread)}.")
    return arrays


def _pair_with_images(arrays: Arrays) -> None:
    """File `groups` with `x_train`, and `y_val` with `x_valid`."""
    counts = {
        split: np.shape(a)[:1] for (split, role), (_, a) in arrays.items() if role == "images"
    }
    for split, role in [(s, r) for s, r in arrays if s not in counts and r != "names"]:
        key, array = arrays.pop((split, role))
        fitting = [
            other
            for other, count in counts.items()
            if count == np.shape(array)[:1]
            and (other, role) not in arrays
            and (not split or split_role(split) == (split_role(other) or "train"))
        ]
        if len(fitting) == 1:
            arrays[fitting[0], role] = key, array
        elif role == "groups":
            arrays[split, role] = key, array


def _stray_groups(found: dict[Path, Arrays]) -> str | None:
    """Ignoring them could let a group straddle the splits."""
    for path, arrays in found.items():
        for (split, role), (key, _) in arrays.items():
            if role == "groups" and (split, "images") not in arrays:
                return (
                    f"{path.name}:{key} belongs to no one array of images. "
                    "Name each after its split: groups_train, groups_test."
                )
    return None


def _h5_loaders(path: Path, resources: ExitStack) -> dict[str, Callable[[], Any]]:
    file = resources.enter_context(h5py.File(path, "r"))
    keys: list[str] = []
    file.visit(keys.append)
    return {key: partial(file.get, key) for key in keys if isinstance(file[key], h5py.Dataset)}


def _npz_loaders(path: Path, resources: ExitStack) -> dict[str, Callable[[], Any]]:
    archive = resources.enter_context(zipfile.ZipFile(path))
    members = archive.infolist()
    check_limits(path, len(members), sum(member.file_size for member in members))
    scratch = resources.enter_context(tempfile.TemporaryDirectory(dir=cache_folder()))

    def load(member: zipfile.ZipInfo) -> np.ndarray:
        # Mapped from a scratch copy, so that an array larger than memory can be read.
        try:
            return np.load(archive.extract(member, scratch), mmap_mode="r", allow_pickle=False)
        except ValueError as error:
            raise ValueError(
                f"{member.filename} is not a plain array ({error}) fitgap never unpickles: "
                "save text with .astype(str), and images as one array of one size."
            ) from error

    return {member.filename.removesuffix(".npy"): partial(load, member) for member in members}
