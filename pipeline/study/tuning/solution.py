"""solution.json: how `tune` chose a frozen backbone's head. Reading it needs no framework."""

from dataclasses import dataclass
from typing import ClassVar, Literal

Obstacle = Literal["out of time", "unavailable"]


@dataclass(frozen=True)
class PathPoint:
    """The folds' heads at one lambda.

    Attributes:
        train_error, error: half the squared distance from the one-hot label, which ridge minimises.
        effective_parameters: of the head that is fitted on every image.
    """

    strength: float
    train_accuracy: float
    accuracy: float
    train_error: float
    error: float
    effective_parameters: float


@dataclass(frozen=True)
class CurvePoint:
    """The folds' heads at the chosen lambda, fitted on some of their images."""

    train_count: int
    train_accuracy: float
    accuracy: float


@dataclass(frozen=True)
class Attempt:
    """One set of features that was tried.

    Attributes:
        brier: out of fold, at its best lambda. It made a choice, so it is no held-out score.
    """

    backbone: str
    test_flips: bool
    state: Literal["chosen", "not chosen"] | Obstacle
    brier: float | None = None


@dataclass(frozen=True)
class Solution:
    """The chosen lambda, and the evidence for it.

    Attributes:
        factor: the same strength as Keras has it, lambda / 2m.
    """

    FILE: ClassVar[str] = "solution.json"

    strength: float
    factor: float
    path: list[PathPoint]
    learning_curve: list[CurvePoint]
    attempts: list[Attempt]
