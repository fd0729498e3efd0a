"""What a run leaves in its folder. Reading it needs no framework."""

from dataclasses import dataclass, field

from fitgap.data.levels import Levels
from fitgap.data.source import PixelRange
from fitgap.models.architecture import Architecture
from fitgap.models.strengths import Strengths
from fitgap.training.metrics import ClassScore, Gap, Score
from fitgap.training.review import Review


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
class Result:
    """result.json.

    Attributes:
        per_class: for each split that has images.
        best_epoch: the epoch whose weights were kept: without early stopping, the last.
        review: of the dev images. Studying the test set's mistakes would unseal it.
        seconds: spent in training and scoring.
        temperature: what the output layer was divided by, to calibrate it on dev.
        pixel_range: black and white, if the images came in arrays other than uint8.
        levels: the same for deep or dark images.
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
    architecture: Architecture
    strengths: Strengths
    zero_weight_share: float
    history: list[Epoch]
    review: Review
    temperature: float = 1.0
    pixel_range: PixelRange | None = None
    levels: Levels = field(default_factory=Levels)
