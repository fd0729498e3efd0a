"""What a model said of some images. Reading it needs no framework."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fitgap.data.source import Entry, Skipped, split_role
from fitgap.errors import some
from fitgap.scoring.metrics import Score, score

COLUMNS = ("path", "label", "confidence")
NO_ANSWER = "(no answer)"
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
        familiar: whether each image is like the training images. None if the run cannot tell.
        is_answered: false where `--abstain` or `--min-confidence` leaves the label empty.
        answered_score: of the labelled images that were answered, and that the run has not seen.
    """

    classes: tuple[str, ...]
    paths: list[str]
    probabilities: np.ndarray
    skipped: list[Skipped]
    scores: dict[str, Score]
    unknown_labels: dict[str, int]
    familiar: np.ndarray | None
    is_answered: np.ndarray
    answered_score: Score | None = None
    uncorrected: dict[str, Score] = field(default_factory=dict)

    def __repr__(self) -> str:
        labels = some((label or NO_ANSWER for label in self.labels), 5)
        return f"Answers({len(self.paths):,} images: {labels})"

    @property
    def labels(self) -> list[str]:
        """The likeliest class of each image, or "" where there is no answer."""
        pairs = zip(self.probabilities.argmax(axis=1), self.is_answered, strict=True)
        return [self.classes[best] if is_answered else "" for best, is_answered in pairs]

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
    scores = {name: score_among(rows == name, labels, probabilities) for name in names}
    return {name: each for name, each in scores.items() if each}


def score_among(chosen: np.ndarray, labels: np.ndarray, probabilities: np.ndarray) -> Score | None:
    """Score those of the chosen images that have one of the model's labels, if any has."""
    at = chosen & (labels >= 0)
    logits = np.log(probabilities[at].clip(np.finfo(np.float32).tiny))
    return score(logits, labels[at]) if at.any() else None


def _row(entry: Entry, seen_in: str) -> str:
    """A split called train claims nothing, and dev may be the one that the run watched."""
    if not seen_in or split_role(entry.split) in ("train", seen_in):
        return entry.split or "all"
    return SEEN[seen_in]
