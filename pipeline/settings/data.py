"""Which images to read, and how to split them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from fitgap.errors import FitgapError
from fitgap.settings.checks import Checked, Fraction, Natural, Range

Side = Annotated[int, Range("from 1 to 1024", lambda value: 1 <= value <= 1024)]
Share = Annotated[float, Range("above 0 and below 1", lambda value: 0 < value < 1)]


@dataclass(frozen=True, kw_only=True)
class DataSettings(Checked):
    data: str | None = None
    """A folder, zip, tar, CSV, .h5, .npz or tfds:NAME. Default: a built-in drawn sample."""
    positive: str | None = None
    """Train this class against all the others."""
    size: Side | None = None
    """Side of the square that images are cut to. Default: their own if small, else the model's."""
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
    pixel_range: tuple[float, ...] | None = None
    """Black and white, such as 0,4095, in arrays or 16-bit grey images, if unusual."""
    seed: Natural = 0
    """Seeds the splits, the starting weights, the batch order and every random draw."""

    @property
    def usual_side(self) -> int:
        """What large or mixed images are cut to, unless `size` is given."""
        return 64

    def __post_init__(self) -> None:
        super().__post_init__()
        ends = self.pixel_range
        if ends is not None and not (len(ends) == 2 and ends[0] < ends[1]):
            raise FitgapError("--pixel-range takes black, then white: for example 0,4095.")
        if self.splits and (self.test_split or self.test_fraction):
            raise FitgapError("--splits fixes the test set: drop --test-split and --test-fraction.")
