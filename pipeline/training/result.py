"""result.json: what a run found. Reading it needs no framework."""

from dataclasses import dataclass, field
from pathlib import Path

from fitgap.data.levels import Levels
from fitgap.data.source import PixelRange
from fitgap.files import read_json
from fitgap.models.architecture import Architecture
from fitgap.models.families import family_of
from fitgap.models.values import Strengths
from fitgap.scoring.intervals import accuracy_interval
from fitgap.scoring.metrics import ClassScore, Gap, Score
from fitgap.scoring.review import Review
from fitgap.settings import Recipe


@dataclass(frozen=True)
class Epoch:
    """Scores at the end of an epoch, counted from 1. The losses leave the penalty out."""

    number: int
    train_accuracy: float
    train_loss: float
    dev_accuracy: float
    dev_loss: float
    penalty: float


@dataclass(frozen=True)
class Machine:
    backend: str
    device: str
    precision: str
    unused: str = ""  # why a card was left idle, and the remedy

    def __str__(self) -> str:
        described = f"{self.device}, {self.backend}, {self.precision}"
        return f"{described}. {self.unused}" if self.unused else described


@dataclass(frozen=True)
class OutOfFold:
    """Marks a run that was fitted on train and dev together, and whose `dev` is cross-validated.

    Attributes:
        accuracy_interval: for the accuracy of the final model on new images, at 95%.
    """

    folds: int
    accuracy_interval: tuple[float, float]


@dataclass(frozen=True)
class Result[Family: Architecture]:
    """The scores of a run, and what was trained.

    Attributes:
        per_class: for each split that has images.
        best_epoch: the epoch whose weights were kept: without early stopping, the last. A solved
            head has none, so 0.
        review: of the dev images. Studying the test set's mistakes would unseal it.
        seconds: spent in training and scoring.
        temperature: what the output layer was divided by, to calibrate it on dev.
        pixel_range: black and white, if the images came in arrays other than uint8.
        levels: the same for deep or dark images.
        backbones: the hub's commit of any that was used, or None for a folder.
        uncorrected: "dev" and "test" as they were before any corrections, dropped images included.
    """

    classes: tuple[str, ...]
    train: Score
    dev: Score
    test: Score | None
    gap: Gap
    per_class: dict[str, list[ClassScore]]
    best_epoch: int
    epochs_run: int
    epoch_limit: int
    seconds: float
    machine: Machine
    architecture: Family
    strengths: Strengths
    zero_weight_share: float
    history: list[Epoch]
    review: Review
    temperature: float = 1.0
    pixel_range: PixelRange | None = None
    levels: Levels = field(default_factory=Levels)
    backbones: dict[str, str | None] = field(default_factory=dict)
    out_of_fold: OutOfFold | None = None
    uncorrected: dict[str, Score] = field(default_factory=dict)

    @property
    def has_learnt(self) -> bool:
        """Whether it clearly beats naming the commonest class, overall or class by class."""
        dev, present = self.dev, sum(each.count > 0 for each in self.per_class["dev"])
        low, _ = (
            self.out_of_fold.accuracy_interval
            if self.out_of_fold
            else accuracy_interval(dev.accuracy, dev.count)
        )
        return low > dev.majority_accuracy or dev.balanced_accuracy > (1 + 1 / present) / 2

    @property
    def dev_name(self) -> str:
        """What `dev` is called in reports."""
        return "out of fold" if self.out_of_fold else "dev"

    def __repr__(self) -> str:
        splits = {"train": self.train, self.dev_name: self.dev, "test": self.test}
        scores = (f"{name} {s.accuracy:.1%} of {s.count:,}" for name, s in splits.items() if s)
        fitted = "solved" if self.out_of_fold else f"epoch {self.best_epoch} of {self.epochs_run}"
        return (
            f"{self.architecture.describe()}; {fitted}\n"
            f"{', '.join(scores)}; gap {100 * self.gap.accuracy:z.1f} points"
        )


def read_result(folder: Path, recipe: Recipe) -> Result[Architecture]:
    """Read a run's result.json. Its recipe says which family the architecture is of."""
    return read_json(folder / "result.json", Result[family_of(recipe)])  # type: ignore[misc, arg-type]
