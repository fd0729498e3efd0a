"""Which images to read, and how to split them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from fitgap.errors import FitgapError
from fitgap.settings.checks import Checked, Fraction, Natural, Range

LARGEST_SIDE = 1024

Portion = Annotated[float, Range("from 0 to 1", lambda value: 0 <= value <= 1)]
Share = Annotated[float, Range("above 0 and below 1", lambda value: 0 < value < 1)]


@dataclass(frozen=True, kw_only=True)
class Reading(Checked):
    topic = "data-source"

    data: str | None = None
    """A folder, zip, tar, CSV, .h5, .npz or tfds:NAME. Default: a built-in drawn sample."""
    positive: str | None = None
    """Train this class against all the others."""
    corrections: Path | None = None
    """Relabel or drop the images in this corrections.csv, as review saves it."""
    labels_from: str | None = None
    """Folders: where the classes are, if unclear. A level of folders (1, 2), names, or a table."""
    image_root: Path | None = None
    """CSV: the folder that its paths start from. Default: the CSV's own."""
    path_column: str | None = None
    """CSV: the column of file names, if its header is unusual."""
    label_column: str | None = None
    """CSV: the column of labels, if its header is unusual."""
    split_column: str | None = None
    """CSV: the column of splits, if its header is unusual."""
    group_column: str | None = None
    """CSV: a column (patient, video) whose rows must stay on one side of a split."""
    channels: Literal["first", "last"] | None = None
    """Arrays: where the colour axis is, if the shape does not show it."""


@dataclass(frozen=True, kw_only=True)
class Pixels(Checked):
    topic = "image"

    size: str | int | None = None
    """What images are brought to: a square's side, or HxW. Default: their own, or the model's."""
    max_crop: Portion = 0.5
    """The largest share of an image that is cut away to fit --size. The rest is squeezed."""
    pixel_range: tuple[float, ...] | None = None
    """Black and white, such as 0,4095, in arrays or 16-bit images. Default: from the data."""
    stretch: bool = True
    """Spread deep or dark images that use little of their range over all of it."""

    @property
    def shape(self) -> tuple[int, int] | None:
        """The height and width that `size` stands for, if it is given."""
        if self.size is None:
            return None
        sides = re.fullmatch(r"(\d{1,4})(?: ?[xX] ?(\d{1,4}))?", str(self.size))
        shape = (int(sides[1]), int(sides[2] or sides[1])) if sides else (0, 0)
        if not 1 <= min(shape) <= max(shape) <= LARGEST_SIDE:
            raise FitgapError(
                f"--size must be from 1 to {LARGEST_SIDE}, or be like 32x128, not {self.size!r}."
            )
        return shape


@dataclass(frozen=True, kw_only=True)
class Splitting(Checked):
    topic = "split"

    dev_fraction: Share = 0.2
    """Share of the training images held out as dev, if the data has no dev split."""
    test_fraction: Fraction = 0.0
    """Share held out as test, if the data has no test split."""
    test_split: str | None = None
    """Seal this split of the data as the test set."""
    splits: Path | None = None
    """Reuse the splits.csv of an earlier run."""
    duplicates: Literal["near", "exact"] = "near"
    """Which copies are kept on one side of a split: look-alikes too, or only identical images."""
    groups: Literal["auto", "none"] = "auto"
    """Keep all relatives on one side of a split, or with none, only copies and a group column."""
    seed: Natural = 0
    """Seeds the splits, the starting weights, the batch order and every random draw."""


@dataclass(frozen=True, kw_only=True)
class DataSettings(Splitting, Pixels, Reading):
    """All that decides which images a job has, and on which side."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if shape := self.shape:  # in one spelling, so that equal settings compare equal
            height, width = shape
            object.__setattr__(self, "size", height if height == width else f"{height}x{width}")
        ends = self.pixel_range
        if ends is not None and not (len(ends) == 2 and ends[0] < ends[1]):
            raise FitgapError("--pixel-range takes black, then white: for example 0,4095.")
        if self.splits and (self.test_split or self.test_fraction):
            raise FitgapError("--splits fixes the test set: drop --test-split and --test-fraction.")
