"""study.json: what a study found. Reading it needs no framework."""

from dataclasses import dataclass, field

from fitgap.scoring.intervals import Estimate, Verdict
from fitgap.scoring.review import TRUSTED_ACCURACY, Review
from fitgap.settings import Recipe
from fitgap.training.result import Epoch, Machine


@dataclass(frozen=True)
class Change:
    """An arm less the reference. The intervals allow for the number of arms."""

    brier: Estimate
    accuracy: Estimate
    train_accuracy: Estimate
    gap: Estimate


@dataclass(frozen=True)
class ArmResult:
    """Means over all folds. `accuracy`, `loss` and `brier` are held out.

    If it ran fewer repeats than the reference, they are the reference's plus its paired change.

    Attributes:
        gap: train accuracy less held-out accuracy.
        gap_closed_by_fitting_less: the gap shrank because train fell, not because held-out rose.
        kept_epoch: the median epoch whose weights were scored.
        curve: the mean over the folds for each epoch, up to their median length.
        recipe: with the median of the strengths and lengths that its folds found.
        acted: false if it adds a regulariser that left the training loss much as it was.
        repeats: those that it ran, or None in a study from before they could differ.
        strengths: what each fold found, for each strength that was not given.
        cut_short: whether most of its runs reached their limit before they had converged.
        uncorrected_accuracy: with the labels from before any corrections. No fold scores a dropped
            image, so each counts as a mistake.
    """

    name: str
    verdict: Verdict
    accuracy: float
    balanced_accuracy: float
    loss: float
    brier: float
    train_accuracy: float
    train_loss: float
    gap: float
    gap_loss: float
    accuracy_interval: tuple[float, float]
    gap_interval: tuple[float, float]
    change: Change | None
    gap_closed_by_fitting_less: bool
    kept_epoch: int
    recipe: Recipe
    curve: list[Epoch]
    acted: bool = True
    repeats: int | None = None
    strengths: dict[str, list[float]] = field(default_factory=dict)
    cut_short: bool = False
    uncorrected_accuracy: float | None = None


@dataclass(frozen=True)
class LearningPoint:
    """One arm, trained on a fraction of the images.

    Attributes:
        gain: the held-out accuracy that all the images add to this fraction's.
    """

    arm: str
    fraction: float
    train_count: int
    train_accuracy: float
    accuracy: Estimate
    gain: Estimate


@dataclass(frozen=True)
class Study:
    """The findings of a study.

    Attributes:
        count: the images that took part. The test set is not among them.
        repeats: the most that any arm ran.
        best: the arm with the lowest Brier score, of those that acted.
        review: of the best arm's calibrated out-of-fold predictions.
        diverged: the arms whose loss turned NaN or infinite. They are not in `arms`.
        backbones: the hub's commit of each one that was used, or None for a folder.
        work: what its trainings took from the budget.
        shrunk_to: the `--size` of the images, if they were made smaller to fit the budget.
    """

    classes: tuple[str, ...]
    count: int
    majority_accuracy: float
    folds: int
    repeats: int
    machine: Machine
    arms: list[ArmResult]
    best: str
    learning_curve: list[LearningPoint]
    review: Review
    diverged: list[str] = field(default_factory=list)
    backbones: dict[str, str | None] = field(default_factory=dict)
    work: float | None = None
    shrunk_to: str | None = None

    def __repr__(self) -> str:
        arms = (f"  {arm.name}: {arm.accuracy:.1%} held out, {arm.verdict}" for arm in self.arms)
        return "\n".join([f"Study of {self.count:,} images", *arms])

    @property
    def has_learnt(self) -> bool:
        """Whether the best arm clearly beats always naming the commonest class."""
        return self.best_arm.accuracy_interval[0] > self.majority_accuracy

    @property
    def can_doubt_labels(self) -> bool:
        """Whether the best arm is right so often that its surest mistakes may be the labels'."""
        return self.has_learnt and self.best_arm.accuracy >= TRUSTED_ACCURACY

    @property
    def best_arm(self) -> ArmResult:
        return next(arm for arm in self.arms if arm.name == self.best)
