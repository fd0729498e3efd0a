"""What every kind of source comes down to: labelled entries, and a way to read them."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from fitgap.errors import some

# An image before decoding: a file, a file's bytes, its pixels, or why it could not be read.
Raw = Path | bytes | np.ndarray | Image.Image | Exception
PixelRange = tuple[float, ...]  # the values of black and white

SPLIT_WORDS = {
    "training": "train",
    "train": "train",
    "validation": "dev",
    "validate": "dev",
    "valid": "dev",
    "val": "dev",
    "dev": "dev",
    "eval": "dev",
    "testing": "test",
    "test": "test",
}
SPLIT_WORD = "|".join(SPLIT_WORDS)
SPLIT_IN_NAME = re.compile(rf"(?<![a-z])({SPLIT_WORD})(?![a-z])")
_SPLIT_NAME = re.compile(
    rf"(?P<prefix>.+[_\- ])?(?P<word>{SPLIT_WORD})[_\- ]?"
    r"(set|data|dataset|images?|imgs?|photos|pics|files|dir|folder|split|\d+)?"
)


class Entry(NamedTuple):
    """One image.

    Attributes:
        path: its name in results, unique within the source.
        label: never empty in a source for training.
        stamp: changes whenever its content may have.
        split: the split that it came in, as the user spelt it. Empty if none.
        group: entries that share one must stay together. Empty if none.
        tags: the header and the cell of each column, such as lesion_id, that hints at relatives.
    """

    path: str
    label: str
    stamp: str
    split: str = ""
    group: str = ""
    tags: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True)
class Source:
    """A set of images that have been listed, and not yet read.

    Attributes:
        identity: names the source's folder in the cache.
        read: fetches the entries at some ascending positions. Only one thread calls it.
        reading: where its classes and splits were found, in a line.
        skipped: images that should have been used, and cannot be.
        left_out: files that are no part of the set, such as masks. They are counted by reason.
        class_order: the source's own order of classes, if it has one.
        pixel_range: what its arrays were taken to run over, unless they are uint8.
        problem: why it must not be trained on, though it can be read.
    """

    identity: str
    entries: list[Entry]
    read: Callable[[Sequence[int]], Sequence[Raw]]
    class_order: Sequence[str] = ()
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    pixel_range: PixelRange | None = None
    problem: str | None = None
    reading: str = ""
    left_out: list[Skipped] = field(default_factory=list)


@lru_cache(maxsize=4096)
def split_role(name: str, allow_prefix: bool = True) -> str | None:
    """Return "train", "dev" or "test" for a split's name as people spell it (Val, seg_test)."""
    match = _SPLIT_NAME.fullmatch(name.strip().lower())
    if match is None or (match["prefix"] and not allow_prefix):
        return None
    return SPLIT_WORDS[match["word"]]


def is_training(split: str) -> bool:
    """Say whether the images of a split are for training, as those in no split are."""
    return not split or split_role(split) == "train"


def is_held_out(split: str) -> bool:
    """Say whether a split is dev or test. One such as `extra` is not, nor is it for training."""
    return split_role(split) in ("dev", "test")


def file_stamp(path: Path) -> str:
    """Return text that begins with a file's size, and changes whenever its content may have."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return "unreadable"  # decoding will fail too, and say why
    # ctime catches a replacement that kept the size and the modification time.
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def printable(path: Path) -> str:
    """Return a path with forward slashes, and with any bytes that are not UTF-8 escaped."""
    return path.as_posix().encode("utf-8", "backslashreplace").decode()


def unlabelled_note(count: int, where: str) -> str:
    """Tell the user that some images are unused for lack of a label."""
    return f"{count:,} images in {where} have no label, and are not used."


def left_out_notes(left_out: Sequence[Skipped]) -> list[str]:
    """Count the files that were left out, in a sentence for each reason."""
    by_reason = defaultdict(list)
    for file in left_out:
        by_reason[file.reason].append(file.path)
    return [
        f"Left out {len(paths):,} ({reason}): {some(paths, 2)}."
        for reason, paths in by_reason.items()
    ]
