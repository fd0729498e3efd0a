"""audit.json: what is in the data, and what became of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.decoding import Shape
from fitgap.data.groups import connect, members
from fitgap.data.relatives import COPIES, Relatives
from fitgap.data.source import Skipped, split_role
from fitgap.data.splits import Leak, Splits
from fitgap.errors import some

FOLDS = "cross-validated"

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


@dataclass(frozen=True)
class Audit:
    """The findings on one set of images.

    Attributes:
        count: readable labelled images, duplicates included, less any that corrections drop.
        class_counts, splits: images of each class, in all and in each split that has any.
        image_shape: what the images are cut to.
        sizes: the smallest, the commonest and the largest of their own sizes.
        label_conflicts: the label of each path, for groups of duplicates that disagree.
        problem: why training would refuse this data, if it would.
        fingerprint: of the train and dev images.
        reading: where the classes and splits were found.
        left_out: the number of files that are no part of the set, for each reason.
        relatives: each kind but copies. None in an audit from before they were looked for.
        straddling: for "dev", "test" and `FOLDS`, a warning of each kind that is also trained on.
        framing: how much is cut away, and what is taken for black and white.
    """

    data: str
    count: int
    classes: tuple[str, ...]
    class_counts: list[int]
    splits: dict[str, list[int]]
    image_shape: Shape
    sizes: dict[str, Shape]
    skipped: list[Skipped]
    duplicates: list[list[str]]
    leaks: list[Leak]
    label_conflicts: list[dict[str, str]]
    notes: list[str]
    problem: str | None
    fingerprint: str
    reading: str = ""
    left_out: dict[str, int] = field(default_factory=dict)
    relatives: list[RelativesSummary] | None = None
    straddling: dict[str, list[str]] = field(default_factory=dict)
    framing: str = ""

    def __repr__(self) -> str:
        return (
            f"Audit of {self.data}: {self.count:,} images of {some(self.classes)}\n"
            f"{len(self.skipped):,} skipped, {len(self.duplicates):,} groups of duplicates"
        )

    def caveats(self, folds_only: bool = False) -> list[str]:
        """Say what relatives mean for the scores. A study has only those of its folds."""
        scored = [FOLDS] if folds_only else list(self.straddling)
        warnings = [text for name in scored for text in self.straddling.get(name, [])]
        return warnings + [
            kind.remark
            for kind in self.relatives or []
            if kind.remark and not any(kind.reason in warning for warning in warnings)
        ]


def take_audit(collection: Collection, splits: Splits, problem: str | None = None) -> Audit:
    """Gather the findings on a collection and its splits."""
    paths, labels, classes = collection.paths, collection.labels, collection.classes

    def by_class(chosen: np.ndarray) -> list[int]:
        return np.bincount(chosen, minlength=len(classes)).tolist()

    return Audit(
        data=collection.name,
        count=int(collection.is_kept.sum()),
        classes=classes,
        class_counts=by_class(labels[collection.is_kept]),
        splits={role: by_class(labels[at]) for role, at in splits.by_role().items() if len(at)},
        image_shape=(collection.images.shape[1], collection.images.shape[2]),
        sizes=_notable_sizes(Counter(collection.sizes)),
        skipped=collection.skipped,
        duplicates=[[paths[image] for image in group] for group in collection.duplicates],
        leaks=splits.leaks,
        label_conflicts=[
            {paths[image]: classes[labels[image]] for image in group}
            for group in collection.label_conflicts
        ],
        notes=collection.notes + splits.notes,
        problem=problem,
        fingerprint=collection.fingerprint(splits.unsealed),
        reading=collection.reading,
        framing=collection.framing,
        left_out=dict(Counter(file.reason for file in collection.left_out)),
        relatives=[_summary(kind, paths) for kind in collection.relatives if kind.reason != COPIES],
        straddling={
            role: straddling(collection, role, [(splits.train, scored)])
            for role, scored in (("dev", splits.dev), ("test", splits.test))
        },
    )


def straddling(
    collection: Collection, name: str, sides: Sequence[tuple[np.ndarray, np.ndarray]]
) -> list[str]:
    """Say, for each kind, how many scored images have a relative that is trained on.

    Args:
        name: of the scored images: "dev", "test" or `FOLDS`.
        sides: the trained and the scored images, of one run or of each fold.
    """
    count, sentences = len(collection.paths), []
    total = len(np.unique(np.concatenate([scored for _, scored in sides])))
    for kind in collection.relatives:
        groups = connect(count, kind.pairs)
        found = [scored[np.isin(groups[scored], groups[trained])] for trained, scored in sides]
        if not len(images := np.unique(np.concatenate(found))):
            continue
        cause = "They could not be kept on one side"
        if all(split_role(collection.given_splits[image]) == name for image in images):
            cause = "The data's own splits separate them"
        sentences.append(
            f"{len(images):,} of the {total:,} {name} images have a relative in training: they "
            f"{kind.reason}. {cause}, so the score may be too high for unrelated images."
        )
    return sentences


def _summary(kind: Relatives, paths: list[str]) -> RelativesSummary:
    groups = members(connect(len(paths), kind.pairs), fewest=2)
    shown = groups[:: max(1, len(groups) // _EXAMPLES)][:_EXAMPLES]
    examples = [[paths[image] for image in group[:_PATHS_IN_EXAMPLE]] for group in shown]
    images = sum(map(len, groups))
    return RelativesSummary(kind.reason, kind.certain, kind.remark, images, len(groups), examples)


def _notable_sizes(counts: Counter[Shape]) -> dict[str, Shape]:
    if len(counts) < 2:
        return {"all": next(iter(counts))} if counts else {}
    by_area = sorted(counts, key=lambda size: size[0] * size[1])
    return {"smallest": by_area[0], "commonest": counts.most_common()[0][0], "largest": by_area[-1]}
