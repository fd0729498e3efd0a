"""The audit's account of relatives: what was grouped, and what is on both sides of a score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.groups import connect, members
from fitgap.data.relatives import COPIES, with_trained_relative
from fitgap.data.source import split_role

_EXAMPLES, _PATHS_IN_EXAMPLE = 12, 5


@dataclass(frozen=True)
class RelativesSummary:
    """What one kind of relatives came to. The first three fields are as in `Relatives`.

    Attributes:
        images, groups: how many images have such a relative, and in how many families.
        examples: some paths from each of a few families.
    """

    reason: str
    certain: bool
    remark: str
    images: int
    groups: int
    examples: list[list[str]]


def describe_relatives(collection: Collection) -> list[RelativesSummary]:
    """Sum up each kind of relatives, but for copies, which the audit lists in full."""
    found = []
    for kind in collection.relatives:
        if kind.reason == COPIES:
            continue
        families = [f for f in members(connect(len(collection.paths), kind.pairs)) if len(f) > 1]
        shown = families[:: max(1, len(families) // _EXAMPLES)][:_EXAMPLES]
        examples = [[collection.paths[at] for at in f[:_PATHS_IN_EXAMPLE]] for f in shown]
        images = sum(map(len, families))
        found.append(
            RelativesSummary(
                kind.reason, kind.certain, kind.remark, images, len(families), examples
            )
        )
    return found


def straddling(
    collection: Collection, name: str, sides: Sequence[tuple[np.ndarray, np.ndarray]]
) -> list[str]:
    """Say, for each kind, how many scored images have a relative that is trained on.

    Args:
        name: of the scored images: "dev", "test" or "cross-validated".
        sides: the trained and the scored images, of one run or of each fold.
    """
    count, sentences = len(collection.paths), []
    total = len(np.unique(np.concatenate([scored for _, scored in sides])))
    for kind in collection.relatives:
        found = (with_trained_relative(kind, count, *side) for side in sides)
        if not len(images := np.unique(np.concatenate(list(found)))):
            continue
        cause = "They could not be kept on one side"
        if all(split_role(collection.given_splits[image]) == name for image in images):
            cause = "The data's own splits separate them"
        sentences.append(
            f"{len(images):,} of the {total:,} {name} images have a relative in training: they "
            f"{kind.reason}. {cause}, so the score may be too high for unrelated images."
        )
    return sentences
