"""A source, decoded and searched for duplicates: everything known before it is split."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fitgap.data.corrections import Corrected, correct, read_corrections
from fitgap.data.decoding import Shape
from fitgap.data.duplicates import find_altered_copies
from fitgap.data.framing import USUAL_SIDE, describe_framing
from fitgap.data.groups import equal_pairs, members
from fitgap.data.levels import Levels
from fitgap.data.naming import class_key
from fitgap.data.relatives import COPIES, Relatives, certain_groups, workable_groups
from fitgap.data.relatives.clues import given_groups, guessed_relatives
from fitgap.data.relatives.shots import copies_and_scenes
from fitgap.data.source import Entry, PixelRange, Skipped, Source, left_out_notes, split_role
from fitgap.data.sources import open_source
from fitgap.data.store import Images, Prepared, prepare
from fitgap.errors import FitgapError, some
from fitgap.settings import DataSettings

MAX_BROKEN_SHARE = 0.2
_NEARLY_BLACK = 16


@dataclass(frozen=True)
class Collection:
    """The readable images. From `paths` to `copies`, each sequence has one item per image.

    Attributes:
        labels: indices into `classes`.
        given_splits: the split that each image came in, or "".
        digests: identify each image's content.
        copies: equal for images that are duplicates of each other.
        relatives: each kind that was found. Where guesses clash, the earlier is kept.
        skipped: the images that could not be read or placed, sorted by path.
        problem: why it must not be trained on, if there is a reason.
        reading, left_out: as the source has them.
        framing: in words, how much is cut away, and what is taken for black and white.
        corrected: what `--corrections` did. Dropped images stay here, and leave the splits.
        in_int8: by backbone, the images whose features it may compute in int8.
    """

    name: str
    classes: tuple[str, ...]
    paths: list[str]
    labels: np.ndarray
    images: Images
    sizes: list[Shape]
    given_splits: list[str]
    digests: list[str]
    copies: np.ndarray
    relatives: list[Relatives]
    skipped: list[Skipped]
    notes: list[str]
    pixel_range: PixelRange | None
    problem: str | None
    reading: str
    left_out: list[Skipped]
    levels: Levels
    framing: str
    corrected: Corrected | None = None
    in_int8: Mapping[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def groups(self) -> np.ndarray:
        """Number the images, alike for relatives, but for guesses that fill a class."""
        return workable_groups(self.relatives, self.labels, np.arange(len(self.paths)), needed=2)

    @cached_property
    def certain_groups(self) -> np.ndarray:
        """Number the images, alike for those that are related beyond a guess."""
        return certain_groups(self.relatives, len(self.paths))

    @property
    def duplicates(self) -> list[np.ndarray]:
        """Return the positions of each group of copies."""
        kept = (group[self.is_kept[group]] for group in members(self.copies, fewest=2))
        return [group for group in kept if len(group) > 1]

    @property
    def label_conflicts(self) -> list[np.ndarray]:
        """Return the groups of copies whose labels disagree."""
        return [group for group in self.duplicates if len(set(self.labels[group])) > 1]

    @cached_property
    def is_kept(self) -> np.ndarray:
        """Say of each image whether any corrections leave it in the set."""
        return ~self.corrected.is_dropped if self.corrected else np.ones(len(self.paths), bool)

    @property
    def original_labels(self) -> np.ndarray:
        """Return the labels as they were before any corrections."""
        return self.corrected.original_labels if self.corrected else self.labels

    def with_relatives(self, kind: Relatives) -> "Collection":
        return replace(self, relatives=[*self.relatives, kind])

    def model_inputs(self, positions: np.ndarray) -> np.ndarray:
        """Return some images as a run's saved model takes them. It applies any gain itself."""
        return np.ceil(self.images[positions] / np.float32(self.levels.gain)).astype(np.uint8)

    def fingerprint(self, *sides: np.ndarray) -> str:
        """Return a digest that changes with any image on these sides, its name, label or side."""
        if len(sides) > 1:
            return hashlib.sha256("".join(map(self.fingerprint, sides)).encode()).hexdigest()
        images = ((self.paths[i], self.digests[i], self.classes[self.labels[i]]) for i in sides[0])
        return hashlib.sha256(ascii(sorted(images)).encode()).hexdigest()[:32]

    def check_trainable(self) -> None:
        """Raise the collection's `problem`, if it has one."""
        if self.problem:
            raise FitgapError(self.problem)


def load_collection(settings: DataSettings, usual_side: int = USUAL_SIDE) -> Collection:
    """Read the data. Without a `--size`, large or mixed images are cut to `usual_side`."""
    file = settings.corrections
    corrections = read_corrections(file, settings.data) if file else None
    with open_source(settings) as source:
        collection, number_of = collect(source, settings, usual_side)
    if corrections is None:
        return collection
    done = correct(corrections, collection.paths, collection.digests, collection.labels, number_of)
    if done.rows and not done.is_decided.any():
        raise FitgapError(
            f"{file} is for none of the images in {collection.name}. It names "
            f"{some(done.unmatched, 3)}, where the data has {some(collection.paths, 2)}."
        )
    notes = [*collection.notes, done.describe()]
    left = set(done.labels[~done.is_dropped].tolist())
    if len(left) < 2:
        raise FitgapError(f"{file} leaves {collection.name} with fewer than two classes.")
    if emptied := [each for number, each in enumerate(collection.classes) if number not in left]:
        notes.append(f"No image is left in {some(emptied)}. The model keeps an unused output.")
    return replace(collection, labels=done.labels, corrected=done, notes=notes)


def collect(
    source: Source, settings: DataSettings, usual_side: int = USUAL_SIDE
) -> tuple[Collection, dict[str, int]]:
    """Return an open source's images, and the class that each of its labels stands for."""
    prepared = prepare(source, settings, usual_side)
    entries = prepared.entries
    names, spelling_notes = _merge_spellings([entry.label for entry in entries])
    classes = _in_order(set(names), source.class_order)
    untrained = _only_held_out(names, entries)
    number_of = {name: number for number, name in enumerate(classes)}
    if settings.positive is not None:
        classes = _one_against_rest(classes, settings.positive)
        number_of = dict.fromkeys(number_of, 0) | {name: n for n, name in enumerate(classes)}
    labels = np.array([number_of[name] for name in names], np.int32)

    copies, relatives = _relate(prepared, labels, settings)
    name = "the built-in sample" if settings.data is None else str(settings.data)
    collection = Collection(
        name=name,
        classes=classes,
        paths=[entry.path for entry in entries],
        labels=labels,
        images=prepared.images,
        sizes=prepared.sizes,
        given_splits=[entry.split for entry in entries],
        digests=prepared.digests,
        copies=copies,
        relatives=relatives,
        skipped=sorted(prepared.broken + source.skipped, key=lambda file: file.path),
        notes=source.notes + spelling_notes + left_out_notes(source.left_out),
        pixel_range=source.pixel_range,
        problem=source.problem or _problem(name, prepared, classes, untrained),
        reading=source.reading,
        left_out=source.left_out,
        levels=prepared.levels,
        framing=_describe_pixels(prepared, source.pixel_range, settings.max_crop),
    )
    return collection, number_of


def resized(
    collection: Collection, settings: DataSettings, usual_side: int = USUAL_SIDE
) -> Collection:
    """Return the collection with its images as another `--size` or usual side would have them."""
    with open_source(settings) as source:
        prepared = prepare(source, settings, usual_side)
    if prepared.digests != collection.digests:
        raise FitgapError(f"{collection.name} changed while it was being read.")
    return replace(collection, images=prepared.images)


def _relate(
    prepared: Prepared, labels: np.ndarray, settings: DataSettings
) -> tuple[np.ndarray, list[Relatives]]:
    near = settings.duplicates == "near"
    copies, scenes = copies_and_scenes(prepared, labels, near)
    kinds = [
        Relatives(COPIES, equal_pairs(copies.tolist()), certain=True),
        given_groups(prepared.entries),
    ]
    if settings.groups == "auto":
        kinds += [*guessed_relatives(prepared.entries), scenes]
        if near:
            kinds.append(Relatives("are turned or cropped copies", find_altered_copies(prepared)))
    return copies, [kind for kind in kinds if len(kind.pairs)]


def _problem(
    name: str, prepared: Prepared, classes: tuple[str, ...], untrained: list[str]
) -> str | None:
    broken, count = prepared.broken, len(prepared.entries)
    if len(broken) > MAX_BROKEN_SHARE * (total := len(broken) + count):
        examples = some((f"{file.path} ({file.reason})" for file in broken), limit=3)
        return (
            f"{len(broken):,} of the {total:,} files in {name} cannot be read, "
            f"which is over {MAX_BROKEN_SHARE:.0%}: {examples}. audit.py lists them all."
        )
    if len(classes) < 2:
        found = f"only one class, {classes[0]}" if classes else "no labelled images"
        return f"{name} has {found}. Training needs at least two classes."
    if untrained:
        return (
            f"Class {some(untrained)} has no training images. Is it spelt the same in every split?"
        )
    if 0 < prepared.images[:: max(1, count // 100)].max() <= _NEARLY_BLACK:
        return (
            f"The images in {name} are nearly black. Leave out --no-stretch, or for "
            "deep images give black and white: for 12 bits, --pixel-range 0,4095."
        )
    return None


def _only_held_out(labels: list[str], entries: list[Entry]) -> list[str]:
    """The classes that the source has in dev or test, but not in train."""
    classes_in = defaultdict(set)
    for label, entry in zip(labels, entries, strict=True):
        classes_in[split_role(entry.split or "train")].add(label)
    return sorted((classes_in["dev"] | classes_in["test"]) - classes_in["train"])


def _describe_pixels(prepared: Prepared, array_range: PixelRange | None, max_crop: float) -> str:
    _, height, width, _ = prepared.images.shape
    parts = list(describe_framing(prepared.sizes, (height, width), max_crop))
    if array_range:
        parts.append("the arrays run from {:g} (black) to {:g} (white)".format(*array_range))
    elif deep_range := prepared.levels.deep_range:
        parts.append("deep images run from {:g} (black) to {:g} (white)".format(*deep_range))
    elif prepared.levels.gain > 1:
        parts.append(f"the images are dark, so they are brightened {prepared.levels.gain} times")
    return "; ".join(parts)


def _merge_spellings(labels: list[str]) -> tuple[list[str], list[str]]:
    """Cat and cat are one class, under its commonest spelling. A and a are letters, and two."""
    spellings = defaultdict(list)
    for label, _ in sorted(Counter(labels).items(), key=lambda pair: (-pair[1], pair[0])):
        spellings[class_key(label)].append(label)
    usual = {label: found[0] for found in spellings.values() for label in found}
    notes = [f"{some(found)} are read as one class." for found in spellings.values() if found[1:]]
    return [usual[label] for label in labels], notes


def _in_order(names: set[str], given_order: Sequence[str]) -> tuple[str, ...]:
    if names <= set(given_order):
        return tuple(name for name in dict.fromkeys(given_order) if name in names)
    numeric = all(name.removeprefix("-").isdecimal() for name in names)
    return tuple(sorted(sorted(names), key=int) if numeric else sorted(names))


def _one_against_rest(classes: tuple[str, ...], wanted: str) -> tuple[str, ...]:
    matches = [name for name in classes if name.casefold() == wanted.casefold()]
    if not matches:
        raise FitgapError(f"--positive {wanted} is not a class. The classes: {some(classes, 20)}.")
    positive = wanted if wanted in matches else matches[0]
    return (f"non-{positive}", positive) if len(classes) > 1 else (positive,)
