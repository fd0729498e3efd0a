"""Finds the masks and other annotation images among a folder's photos.

A name alone is never enough, since `mask` and `no_mask` are classes too. The files must also shadow
photos, or be painted in flat colours where the photos are not.
"""

import io
import re
from collections import defaultdict
from functools import cache

import numpy as np
from PIL import Image

from fitgap.data.decoding import FORMATS
from fitgap.data.naming import spaced
from fitgap.data.sources.containers import File, Folder, by_folder, spread

_WORD = (
    r"masks?|annotations?|annot|labels?|seg|segs|segmentations?|gt|ground[ _-]?truths?|trimaps?"
    r"|mattes?|depth|superpixels"
)
_FOLDER = re.compile(rf"(?<![a-z])({_WORD})(?![a-z])")
# `lung masks` holds annotations, but `face_mask_dataset` and `seg_train` hold photos.
_WHOLE_SET = re.compile("dataset|detection|classification|^seg_(train|test|pred)")
_AFFIX = re.compile(rf"[ _.-]({_WORD})([ _-]?\d+)?$|^({_WORD})[ _.-]", re.IGNORECASE)
_IMAGES = re.compile("image|img", re.IGNORECASE)
_JPEG = (".jpg", ".jpeg")
_FILES_SEEN = 5


def find_masks(images: list[File]) -> list[File]:
    """Return those of the images that annotate the others."""
    # Suspects are judged by the family: all below one folder, or all that are named in one way.
    families: dict[Folder | str, list[File]] = defaultdict(list)
    masks, photos = [], []
    for folder, files in by_folder(images).items():
        if home := _annotation_folder(folder):
            families[home] += files
            continue
        stems = {file.stem for file in files}
        jpegs = {file.stem for file in files if file.suffix in _JPEG}
        for file in files:
            if affix := _AFFIX.search(file.stem):
                if _AFFIX.sub("", file.stem) in stems:
                    masks.append(file)
                else:
                    families[(affix[1] or affix[3]).lower()].append(file)
            elif file.suffix == ".png" and file.stem in jpegs:
                families[".png"].append(file)
            else:
                photos.append(file)
    if not families or not photos:
        return masks

    photos_are_flat = cache(lambda: _are_flat(photos))
    beside = _stems_in_plain_folders(photos)
    for home_or_word, files in families.items():
        stems = beside[home_or_word[:-1]] if isinstance(home_or_word, tuple) else set()
        shadows = sum(_AFFIX.sub("", file.stem) in stems for file in files) > len(files) / 2
        # Each class may have a 1.jpg, so such a name shadows nothing.
        are_numbered = all(file.stem.isdecimal() and file.suffix in _JPEG for file in files)
        if (shadows and not are_numbered) or (_are_flat(files) and not photos_are_flat()):
            masks += files
    return masks


def _annotation_folder(folder: Folder) -> Folder | None:
    """The innermost folder on the way whose name speaks of annotations, as a wrapper's may too."""
    for depth in range(len(folder), 0, -1):
        if _FOLDER.search(spaced(folder[depth - 1])):
            return None if _WHOLE_SET.search(folder[depth - 1].lower()) else folder[:depth]
    return None


def _stems_in_plain_folders(photos: list[File]) -> dict[Folder, set[str]]:
    """For each folder, the names of the photos that lie loose in it, or in its `images`."""
    stems = defaultdict(set)
    for file in photos:
        folder, stem = file.folder, file.stem
        stems[folder].add(stem)
        for depth, name in enumerate(folder):
            if _IMAGES.search(name):
                stems[folder[:depth]].add(stem)
    return stems


def _are_flat(files: list[File]) -> bool:
    seen = spread(files, _FILES_SEEN)
    return sum(map(_is_flat, seen)) > len(seen) / 2


def _is_flat(file: File) -> bool:
    """Whether it has few colours, or nearly only black and white, as a mask saved as JPEG has."""
    try:
        with Image.open(io.BytesIO(file.content()), formats=FORMATS) as image:
            sample = image.resize((64, 64), Image.Resampling.NEAREST)
    except Exception:  # decoding reports it
        return False
    pixels = np.asarray(sample).reshape(64 * 64, -1)
    is_extreme = (pixels < 16) | ((pixels > 239) & (pixels < 256))
    return len(np.unique(pixels, axis=0)) <= 24 or bool(is_extreme.mean() > 0.97)
