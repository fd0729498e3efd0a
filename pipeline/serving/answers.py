"""What a model said of some images. Reading it needs no framework."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fitgap.data.source import Entry, Skipped, split_role
from fitgap.errors import some
from fitgap.scoring.metrics import Score, score

COLUMNS = ("path", "label", "confidence")
SEEN = {"train": "seen in train", "dev": "seen in dev"}


@dataclass(frozen=True)
class Answers:
    """The predictions for the images that could be read.

    Attributes:
        probabilities: `[len(paths), len(classes)]`.
        scores: of the images that came with a label, by the split that they came in, or "all".
            Images that the run learnt from, and that would flatter those, are under `SEEN`.
        unknown_labels: how many images have each label that is no class of the model's.
        uncorrected: `scores` with the original labels, if there were corrections.
    """

    classes: tuple[str, ...]
    paths: list[str]
    probabilities: np.ndarray
    skipped: list[Skipped]
    scores: dict[str, Score]
    unknown_labels: dict[str, int]
    uncorrected: dict[str, Score] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Answers({len(self.paths):,} images: {some(self.labels, 5)})"

    @property
    def labels(self) -> list[str]:
        return [self.classes[best] for best in self.probabilities.argmax(axis=1)]

    def rows(self) -> Iterator[tuple[object, ...]]:
        """Yield a row for each image, under `COLUMNS` and then the classes."""
        rounded = self.probabilities.astype(float).round(6).tolist()
        for path, label, row in zip(self.paths, self.labels, rounded, strict=True):
            yield path, label, max(row), *row


def class_numbers(entries: Sequence[Entry], classes: Sequence[str], has_rest: bool) -> np.ndarray:
    """Return each image's class, or -1 if it has no label or one that the model lacks.

    Args:
        has_rest: whether the model is of one class against the rest, which is its class 0.
    """
    number_of = {name.casefold(): n for n, name in enumerate(classes)}
    number_of |= {name: n for n, name in enumerate(classes)}
    labels = np.array(
        [number_of.get(e.label, number_of.get(e.label.casefold(), -1)) for e in entries]
    )
    # Folders that name none of the classes are not labels at all.
    if has_rest and (labels >= 0).any():
        labels[(labels < 0) & np.array([bool(entry.label) for entry in entries])] = 0
    return labels


def unknown_labels(entries: Sequence[Entry], labels: np.ndarray) -> dict[str, int]:
    """Count the images of each label that the model lacks, from the commonest."""
    lacking = (entry.label for entry, label in zip(entries, labels, strict=True) if label < 0)
    return dict(Counter(filter(None, lacking)).most_common())


def score_labelled(
    entries: Sequence[Entry], labels: np.ndarray, probabilities: np.ndarray, seen_in: Sequence[str]
) -> dict[str, Score]:
    """Score each split. `seen_in` is "train" or "dev" for an image that the run learnt from."""
    rows = np.array([_row(entry, seen) for entry, seen in zip(entries, seen_in, strict=True)])
    names = sorted(dict.fromkeys(rows.tolist()), key=lambda name: name in SEEN.values())
    logits = np.log(probabilities.clip(np.finfo(np.float32).tiny))
    chosen = {name: (rows == name) & (labels >= 0) for name in names}
    return {name: score(logits[at], labels[at]) for name, at in chosen.items() if at.any()}


def _row(entry: Entry, seen_in: str) -> str:
    """A split called train claims nothing, and dev may be the one that the run watched."""
    if not seen_in or split_role(entry.split) in ("train", seen_in):
        return entry.split or "all"
    return SEEN[seen_in]
