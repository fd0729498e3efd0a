"""Turns a recipe into the exact numbers of one run, given the data."""

import math
from dataclasses import dataclass

from fitgap.errors import FitgapError
from fitgap.models.architecture import Architecture
from fitgap.models.strengths import Strengths, factor_from_lambda, size_dropout
from fitgap.settings import Recipe
from fitgap.settings.recipe import DEFAULT_PENALTIES

DEFAULT_EPOCHS, DEFAULT_STEPS = 30, 600
FEWEST_PATIENT_EPOCHS = 3


@dataclass(frozen=True)
class Schedule:
    """A run's limits, in epochs."""

    longest: int
    shortest: int
    patience: int

    @property
    def warm_up(self) -> int:
        """Epochs that are never kept: on a small dev set, one of them often wins by luck."""
        return min(self.shortest, self.longest) // 3


def plan_architecture(recipe: Recipe, shape: tuple[int, ...], class_count: int) -> Architecture:
    """The network for a stack of images of `shape`."""
    widths = recipe.hidden_widths
    filters, units = (widths[:-1], widths[-1:]) if recipe.model == "cnn" else ((), widths)
    try:
        return Architecture((shape[1], shape[2]), class_count, filters, units, recipe.activation)
    except ValueError as error:
        raise FitgapError(f"{error}. Give a larger --size, or fewer --widths.") from error


def plan_strengths(recipe: Recipe, architecture: Architecture, train_count: int) -> Strengths:
    layers = len(architecture.layer_names)

    def factors(kind: str) -> tuple[float, ...]:
        values = getattr(recipe, kind)
        if lambdas := getattr(recipe, f"{kind}_lambda"):
            values = tuple(factor_from_lambda(value, train_count) for value in lambdas)
        elif not values:
            default, cap = DEFAULT_PENALTIES[kind]
            values = (min(cap, factor_from_lambda(default, train_count)) * (kind in recipe.reg),)
        return values * layers if len(values) == 1 else values

    rates = recipe.strength("dropout") or (0.0,)
    return Strengths(
        l2=factors("l2"),
        l1=factors("l1"),
        dropout=size_dropout(architecture, rates[0]) if len(rates) == 1 else rates,
        max_norm=recipe.strength("max_norm") or 0.0,
        weight_decay=recipe.weight_decay,
    )


def plan_warp(recipe: Recipe) -> tuple[bool, bool, float, float]:
    """Flip, vertical flip, zoom and shift."""
    zoom, shift = recipe.strength("zoom") or 0.0, recipe.strength("shift") or 0.0
    return "flip" in recipe.augment, "vertical-flip" in recipe.augment, zoom, shift


def plan_schedule(recipe: Recipe, steps_per_epoch: int, steps: int = DEFAULT_STEPS) -> Schedule:
    """`steps` is how long a run on a small set is, unless the recipe says."""

    def epochs(count: int) -> int:
        return math.ceil(count / steps_per_epoch)

    return Schedule(
        longest=recipe.epochs or max(DEFAULT_EPOCHS, epochs(steps)),
        shortest=epochs(recipe.min_steps),
        patience=max(FEWEST_PATIENT_EPOCHS, epochs(recipe.patience)),
    )
