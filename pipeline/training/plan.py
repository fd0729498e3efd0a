"""Turns a recipe into the exact numbers of one run, given the data."""

import math
from dataclasses import dataclass, replace

from fitgap.errors import FitgapError, reported
from fitgap.models.architecture import Architecture, Defaults, ModelError, Problem
from fitgap.models.families import family_of
from fitgap.models.values import Strengths
from fitgap.settings import CompareSettings, Recipe
from fitgap.settings.checks import option
from fitgap.settings.strengths import STRENGTHS

FEWEST_PATIENT_EPOCHS = 3
_MUON_RATE, _OTHER_RATE = 0.1, 1e-3  # Muon's is an angle, so it is on another scale
_LARGEST_DEFAULT_FACTORS = {"l2": 2e-2, "l1": 3e-4}


@dataclass(frozen=True)
class Schedule:
    """A run's limits, in epochs."""

    longest: int
    shortest: int
    patience: int
    anneals: bool = False

    @property
    def warm_up(self) -> int:
        """The epochs that are never kept: on a small dev set, one of them often wins by luck."""
        return self.longest * 3 // 4 if self.anneals else min(self.shortest, self.longest) // 3


@reported(ModelError)
def check_recipe(recipe: Recipe) -> None:
    """Refuse options that do not suit the recipe's model family."""
    family = family_of(recipe)
    hidden = family.check(recipe)
    if recipe.optimizer == "muon" and not family.has_filters:
        raise FitgapError("--optimizer muon is for the filters of cnn and fastnet.")
    for name, strength in STRENGTHS.items():
        if not (strength.per_layer and recipe.is_given(name)):
            continue
        if (given := len(getattr(recipe, name))) == 1:
            continue
        if hidden is None:
            raise FitgapError(f"{option(name)} takes one value for {family.name}.")
        if given != (layers := hidden if name == "dropout" else hidden + 1):
            raise FitgapError(
                f"{option(name)} takes one value, or one for each of this "
                f"{family.name}'s {layers} layers, not {given}."
            )


def check_regularisers_act(recipe: Recipe, architecture: Architecture) -> None:
    """Refuse a regulariser that was asked for, but has nothing to act on."""
    is_default = recipe.reg in (Recipe.reg, CompareSettings.reg) and not any(recipe.dropout or ())
    if "dropout" in recipe.reg and not is_default and not architecture.dropout_sites:
        raise FitgapError(
            f"Dropout has nowhere to act: {architecture.name} has no hidden layer before a Dense "
            "one. Leave it out of --reg."
        )
    if recipe.batch_size == 1 and (mixing := {"mixup", "cutmix"} & set(recipe.augment)):
        raise FitgapError(f"{min(mixing)} mixes the images of a batch: give a larger --batch-size.")


def plan_optimisation(recipe: Recipe, steps: int = 0) -> Defaults:
    """Return the family's defaults, with the optimiser, rate and schedule that the user chose.

    Args:
        steps: the length of the run. In a long one, Muon's default turns the filters more gently.
    """
    usual = family_of(recipe).defaults
    optimizer, rate = recipe.optimizer or usual.optimizer, usual.learning_rate
    if (optimizer == "muon") != (usual.optimizer == "muon"):
        rate = _MUON_RATE if optimizer == "muon" else _OTHER_RATE
    schedule = recipe.schedule or usual.schedule
    if optimizer == "muon" and schedule == "linear" and steps > usual.steps:
        rate *= math.sqrt(usual.steps / steps)
    rate = recipe.learning_rate or rate
    return replace(usual, optimizer=optimizer, learning_rate=rate, schedule=schedule)


@reported(ModelError)
def plan_architecture(recipe: Recipe, problem: Problem) -> Architecture:
    """Return the recipe's network. Only a user's own makes this load Keras."""
    return family_of(recipe).plan(recipe, problem)


def compilation_key(recipe: Recipe, problem: Problem) -> tuple[object, ...]:
    """Return a value that is equal for recipes that can share one compiled step."""
    optimizer = plan_optimisation(recipe).optimizer
    return plan_architecture(recipe, problem), optimizer, recipe.batch_size, recipe.precision


def plan_strengths(recipe: Recipe, architecture: Architecture, train_count: int) -> Strengths:
    """Return how strongly each regulariser acts, in a run on so many images."""

    def factors(name: str) -> tuple[float, ...]:
        if lambdas := getattr(recipe, f"{name}_lambda"):
            return tuple(each / (2 * train_count) for each in lambdas)
        usual = getattr(architecture.defaults, f"{name}_lambda") / (2 * train_count)
        usual = min(usual, _LARGEST_DEFAULT_FACTORS[name]) if recipe.is_on(name) else 0.0
        return getattr(recipe, name) or (usual,)

    strengths = {
        name: recipe.strength(name)
        for name, strength in STRENGTHS.items()
        if strength.listed_in == "reg" and not name.endswith("_lambda")
    }
    strengths |= {name: factors(name) for name in _LARGEST_DEFAULT_FACTORS}
    for name, given in strengths.items():
        values = given if isinstance(given, tuple) else (given,)
        if name == "dropout" and len(values) == 1:
            strengths[name] = architecture.dropout_rates(values[0])
        elif STRENGTHS[name].per_layer and len(values) == 1:
            strengths[name] = values * len(architecture.layer_names)
    return strengths | {"weight_decay": recipe.weight_decay}


def plan_schedule(recipe: Recipe, steps_per_epoch: int) -> Schedule:
    """Return a run's limits. By default a small set's run is lengthened."""

    def epochs(count: float) -> int:
        return math.ceil(count / steps_per_epoch)

    usual = plan_optimisation(recipe)
    anneals = usual.schedule == "linear"
    longest = recipe.epochs or max(usual.epochs, epochs(usual.steps))
    return Schedule(
        longest=longest,
        # An annealed run makes its gains at the end, so stopping only picks among its last epochs.
        shortest=longest if anneals else epochs(recipe.min_steps),
        patience=max(FEWEST_PATIENT_EPOCHS, epochs(recipe.patience)),
        anneals=anneals,
    )
