"""review.json: the labels that held-out answers dispute, and the images that resemble no class."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitgap.scoring.metrics import cross_entropy

NEIGHBOURS = 10  # enough to see past a few strays that resemble each other
_STRAY_FENCE = 1.5  # interquartile ranges below the lower quartile


@dataclass(frozen=True)
class Suspect:
    """One image, and the case against its label.

    Attributes:
        suggested: the likeliest class other than its label.
        confidence: the probability, to a model that never saw it, that its label is wrong.
        likeness: the mean cosine between its features and those of its nearest unrelated images.
    """

    path: str
    label: str
    suggested: str
    confidence: float
    split: str
    likeness: float


@dataclass(frozen=True)
class LabelReview:
    """What a review found.

    Attributes:
        count: the images that were judged.
        accuracy: how often the out-of-fold answers agree with the labels.
        suspects: the images that look more like another class, from the likeliest mistake.
        strays: the images that resemble no class, from the strangest.
        unjudged: the classes with too few unrelated images for any to be held out and judged.
    """

    classes: tuple[str, ...]
    backbone: str
    count: int
    accuracy: float
    suspects: list[Suspect]
    strays: list[Suspect]
    unjudged: list[str]

    def __repr__(self) -> str:
        found = f"{len(self.suspects):,} suspect, {len(self.strays):,} stray"
        return f"Review of {self.count:,} images: {found}"


class Doubts(NamedTuple):
    """For each image, what some held-out logits say of its label.

    Attributes:
        surprise: the label's cross-entropy, which ranks mistakes better than the margin does.
        suggested: the likeliest other class.
        is_disputed: whether that is likelier than the label.
    """

    surprise: np.ndarray
    suggested: np.ndarray
    is_disputed: np.ndarray

    @property
    def confidence(self) -> np.ndarray:
        """The probability of any class but the label."""
        return -np.expm1(-self.surprise)


def doubts(logits: np.ndarray, labels: np.ndarray) -> Doubts:
    """Weigh each label against `[images, classes]` logits."""
    others = logits.copy()
    others[np.arange(len(labels)), labels] = -np.inf
    is_disputed = logits.argmax(axis=1) != labels
    return Doubts(cross_entropy(logits, labels), others.argmax(axis=1), is_disputed)


def likeness_of(cosines: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """Return the mean of each image's nearest cosines, over no more than its class could supply."""
    counts = np.clip(class_sizes - 1, 1, cosines.shape[1])
    return cosines.cumsum(axis=1)[np.arange(len(counts)), counts - 1] / counts


def are_strays(likeness: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Say which images are far less like their neighbours than is `usual`, by Tukey's fence."""
    low, high = np.quantile(usual, [0.25, 0.75])
    return likeness < low - _STRAY_FENCE * (high - low)
