"""What a search may vary, and how regularised each of its candidates is."""

import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

from fitgap.settings import Recipe
from fitgap.settings.presets import FASTNET_STRENGTHS
from fitgap.settings.strengths import STRENGTHS, Search
from fitgap.training.features import is_in_features
from fitgap.training.plan import plan_optimisation

_RATE_REACH = 5  # times above and below the usual rate


def search_space(recipe: Recipe) -> dict[str, Search]:
    """Return the range of the rate and of each strength that is on, unless the recipe fixes it."""
    fixed = {strength.switch for name, strength in STRENGTHS.items() if recipe.is_given(name)}
    # Each other amount of augmentation would need new features from a frozen backbone.
    fixed |= {name for name in recipe.augment if is_in_features(recipe, name)}
    space = {
        name: strength.search
        for name, strength in STRENGTHS.items()
        if strength.search and recipe.is_on(name) and strength.switch not in fixed
    }
    if recipe.learning_rate is None:
        usual = plan_optimisation(recipe).learning_rate
        space["learning_rate"] = Search(usual / _RATE_REACH, usual * _RATE_REACH, log=True)
    return space


def usual_values(recipe: Recipe) -> dict[str, float]:
    """Return the point of the space that is the recipe with its defaults."""
    declared = {name: strength.default for name, strength in STRENGTHS.items()}
    usual: dict[str, Any] = declared | vars(plan_optimisation(recipe))
    if recipe.model == "fastnet":
        usual |= FASTNET_STRENGTHS
    return {name: usual[name] for name in search_space(recipe)}


def rounded(values: Mapping[str, float]) -> dict[str, float]:
    """Round to two figures, so that a command can state exactly what was tried."""
    return {name: float(f"{value:.2g}") for name, value in values.items()}


def with_values(recipe: Recipe, values: Mapping[str, float]) -> Recipe:
    """Return the recipe at a point of its search space."""
    per_layer = {name for name, strength in STRENGTHS.items() if strength.per_layer}
    changes: dict[str, Any] = {k: (v,) if k in per_layer else v for k, v in values.items()}
    return replace(recipe, **changes)


def regularisation(values: Mapping[str, float]) -> float:
    """Return the mean place of the strengths in their ranges, from 0 for the weakest to 1."""
    places = []
    for name, value in values.items():
        if name in STRENGTHS and (search := STRENGTHS[name].search):
            scale = math.log if search.log else float
            start = scale(search.weakest)
            places.append((scale(value) - start) / (scale(search.strongest) - start))
    return fmean(places or [0])
