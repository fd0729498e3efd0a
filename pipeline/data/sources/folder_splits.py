"""Finds the folders that are splits, at whatever depth they are."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from fitgap.data.naming import Kind, is_stray, kind_of, spaced
from fitgap.data.source import SPLIT_IN_NAME, SPLIT_WORDS, is_held_out, is_training, split_role
from fitgap.data.sources.containers import Folder


class Place(NamedTuple):
    """Where a folder of images lies.

    Attributes:
        split: as the user spelt it, or empty.
        chain: the other folders on the way to it, among which its class may be.
    """

    split: str
    chain: Folder


class _Outline:
    """The number of images below each folder, and its subfolders."""

    def __init__(self, counts: Mapping[Folder, int]) -> None:
        self.size: Counter[Folder] = Counter()
        self.children: dict[Folder, set[str]] = defaultdict(set)
        for folder, count in counts.items():
            for depth, name in enumerate(folder):
                self.children[folder[:depth]].add(name)
                self.size[folder[: depth + 1]] += count
        self.size[()] = sum(counts.values())

    def inside_wrappers(self) -> Folder:
        """Return the first folder that holds more than one subfolder and a few stray files."""
        top: Folder = ()
        while len(self.children[top]) == 1:
            inner = (*top, *self.children[top])
            has_loose = self.size[inner] < self.size[top]
            if self.size[inner] <= self.size[top] / 2 or (has_loose and is_held_out(inner[-1])):
                break
            top = inner
        return top


def place_folders(counts: Mapping[Folder, int]) -> dict[Folder, Place]:
    """Return the place of each folder, from the number of images that each holds."""
    outline = _Outline(counts)
    top = outline.inside_wrappers()
    splits = _find_splits(outline, top)
    set_home = _home_of_the_set(outline, top, splits)

    def place(folder: Folder) -> Place:
        for depth in range(len(folder), len(top), -1):
            if found := splits.get(folder[:depth]):
                chain = (*folder[len(top) : depth - 1], *found.chain, *folder[depth:])
                return Place(found.split, chain)
        if set_home is not None:
            # Beside a real train folder nothing is a class. It is a split that has no role.
            for depth, name in enumerate(folder):
                if folder[: depth + 1] != set_home[: depth + 1]:
                    return Place(name, folder[depth + 1 :])
        return Place("", folder[len(top) :])

    return {folder: place(folder) for folder in counts}


def split_in_name(name: str) -> str:
    """Return the one split that a name like `train_labels` speaks of, or nothing."""
    words = SPLIT_IN_NAME.findall(spaced(name))
    return words[0] if len(words) == 1 else ""


def _find_splits(outline: _Outline, parent: Folder) -> dict[Folder, Place]:
    here = _splits_in(outline, parent)
    found: dict[Folder, Place] = {}
    for name in outline.children[parent]:
        folder = (*parent, name)
        if name not in here:
            found |= _find_splits(outline, folder)
            continue
        found[folder] = here[name]
        roles = {split_role(inner) for inner in outline.children[folder]}
        if is_training(here[name].split) and roles == {"train", "dev"}:  # Train/train and Train/val
            found |= {(*folder, inner): Place(inner, ()) for inner in outline.children[folder]}
    return found


def _splits_in(outline: _Outline, parent: Folder) -> dict[str, Place]:
    """Those of a folder's subfolders that are splits."""
    names = outline.children[parent]
    found = {
        name: Place(name, ())
        for name in names
        if split_role(name, allow_prefix=bool(outline.children[*parent, name]))
    }
    found |= _differing_only_by_split(names)
    if "invalid" in map(str.lower, names):
        found = {name: place for name, place in found.items() if name.lower() != "valid"}
    others = [name for name in names - found.keys() if not is_stray(name)]
    roles = {split_role(place.split) for place in found.values()}

    def is_class(name: str) -> bool:
        """Beside bus and car, "train" is a vehicle. Beside just one class, "test" is the other."""
        inside = outline.children[*parent, name]
        if not is_training(found[name].split):
            return not inside and len(others) == 1 and "train" not in roles
        is_largest = outline.size[*parent, name] > sum(
            outline.size[*parent, other] for other in others
        )
        if len(roles) > 1:
            return not inside and len(others) > 1 and not is_largest
        if not inside:
            return bool(others)
        shared = (inside & outline.children[*parent, other] for other in others)
        is_mirrored = any(len(both) > 1 and kind_of(both) is Kind.WORDS for both in shared)
        return len(others) > 1 and not (is_largest or is_mirrored)

    return {name: place for name, place in found.items() if not is_class(name)}


def _differing_only_by_split(names: set[str]) -> dict[str, Place]:
    """Such as `train_signs` and `test_signs`. With `train_digits` too, the rest is a folder."""
    families: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        if word := split_in_name(name):
            families[SPLIT_IN_NAME.sub("", spaced(name)).strip(" _-.")][name] = word
    paired = {
        rest: words
        for rest, words in families.items()
        if len({SPLIT_WORDS[word] for word in words.values()}) > 1
    }
    if len(paired) > 1:
        return {
            name: Place(word, (rest,) if rest else ())
            for rest, words in paired.items()
            for name, word in words.items()
        }
    return {
        name: Place(name if split_role(name) else word, ())
        for words in paired.values()
        for name, word in words.items()
    }


def _home_of_the_set(outline: _Outline, top: Folder, splits: dict[Folder, Place]) -> Folder | None:
    """The one folder that holds the training split, unless the splits lie inside the classes."""
    training = [folder for folder, place in splits.items() if is_training(place.split)]
    if not training:
        return None
    home = min((folder[:-1] for folder in training), key=len)
    if any(folder[: len(home)] != home for folder in training):
        return None
    if outline.size[home] < outline.size[()] / 3:
        return None
    return home if home == top or any(outline.children[folder] for folder in training) else None
