"""why.json: why a run gave its answers for some images. Reading it needs no framework."""

from dataclasses import dataclass
from typing import ClassVar, Literal


@dataclass(frozen=True)
class Neighbour:
    """A training image.

    Attributes:
        label: the one that the run trained with.
        label_now: the one that the data now gives it.
        similarity: the cosine between what the last layer sees of the two images.
    """

    path: str
    label: str
    label_now: str
    similarity: float


@dataclass(frozen=True)
class Reason:
    """One answer.

    Attributes:
        label: the image's own, or "" if it has none.
        map: a grid over the image, of how much each part speaks for `predicted`, from 0 to 1.
        neighbours: from the nearest.
    """

    path: str
    label: str
    predicted: str
    confidence: float
    map: list[list[float]]
    neighbours: list[Neighbour]


@dataclass(frozen=True)
class Reasons:
    """Some answers, and how their maps were made."""

    FILE: ClassVar = "why.json"

    method: Literal["occlusion", "class activation"]
    images: list[Reason]

    def __repr__(self) -> str:
        return "\n".join(f"{r.path}: {r.predicted}, {r.confidence:.0%}" for r in self.images)
