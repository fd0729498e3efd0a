"""Compares two models' answers for the same images, and holds what was found."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy.special import ndtri

from fitgap.scoring.intervals import ERROR_RATE

SAME_WITHIN = 0.01  # of accuracy

Verdict = Literal["better", "worse", "the same", "unclear"]


@dataclass(frozen=True)
class PairedChange:
    """The accuracies of two models on the same images.

    Attributes:
        low, high: the 95% interval of `new` less `old`.
        mended, broken: how many images only the new one gets right, and only the old one.
    """

    count: int
    old: float
    new: float
    low: float
    high: float
    mended: int
    broken: int

    @property
    def change(self) -> float:
        return self.new - self.old

    @property
    def verdict(self) -> Verdict:
        if self.low > 0:
            return "better"
        if self.high < 0:
            return "worse"
        return "the same" if max(-self.low, self.high) < SAME_WITHIN else "unclear"


@dataclass(frozen=True)
class ChangedAnswer:
    path: str
    label: str
    old: str
    new: str


@dataclass(frozen=True)
class Versus:
    """versus.json.

    Attributes:
        overall: on the classes that both runs know. The verdict is its own.
        by_class: for each class that either knows.
        only_old, only_new: the classes that one run lacks, and so always gets wrong.
        with_earlier_labels: `overall`, as the images were labelled before any were corrected.
        out_of_fold: for "old" and "new", how many of the answers were made out of fold.
    """

    FILE: ClassVar = "versus.json"

    old: str
    new: str
    data: str
    verdict: Verdict
    overall: PairedChange
    by_class: dict[str, PairedChange]
    only_old: list[str]
    only_new: list[str]
    with_earlier_labels: PairedChange | None
    out_of_fold: dict[str, int]
    mended: list[ChangedAnswer]
    broken: list[ChangedAnswer]
    notes: list[str]

    def __repr__(self) -> str:
        return self.headline

    @property
    def headline(self) -> str:
        found = self.overall
        opening = f"The new run is {self.verdict}"
        if self.verdict == "the same":
            opening = "The two runs are about as accurate"
        elif self.verdict == "unclear":
            opening = "It is unclear which run is better"
        return (
            f"{opening}: the new one gets {found.new:.1%} and the old one {found.old:.1%}, "
            f"a change of {100 * found.change:+z.1f} points ({100 * found.low:+z.1f} to "
            f"{100 * found.high:+z.1f}) on {found.count:,} images."
        )


def paired_change(old: np.ndarray, new: np.ndarray, groups: np.ndarray) -> PairedChange:
    """Compare two arrays of whether each answer is right.

    The interval is Bonett and Price's (2012), on as many independent images as these are worth.
    """
    changes, count = new.astype(int) - old, len(old)
    mended, broken = int((changes > 0).sum()), int((changes < 0).sum())
    deviations = changes - changes.mean()
    by_image, by_group = (np.square(x).sum() for x in (deviations, np.bincount(groups, deviations)))
    mean_group = count / len(np.unique(groups))
    # One or two groups can show little of how groups vary, so the changed images count too.
    by_changed = np.square(np.bincount(groups, changes)).sum() / max(1, mended + broken)
    design_effect = max(
        1, by_group / by_image if by_image else mean_group, min(by_changed, mean_group)
    )
    worth = count / design_effect
    up, down = ((n / design_effect + 1) / (worth + 2) for n in (mended, broken))
    reach = ndtri(1 - ERROR_RATE / 2) * np.sqrt((up + down - (up - down) ** 2) / (worth + 2))
    low, high = np.clip([up - down - reach, up - down + reach], -1, 1).tolist()
    return PairedChange(count, float(old.mean()), float(new.mean()), low, high, mended, broken)
