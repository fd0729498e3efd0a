"""Keeps a job that an earlier release began from mixing its trainings with this release's."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fitgap.data.feed import Batching
from fitgap.data.provenance import Provenance
from fitgap.errors import FitgapError
from fitgap.files import read_json
from fitgap.models.architecture import FEW_UNITS
from fitgap.settings import Recipe
from fitgap.training.plan import plan_optimisation

_BEFORE_0_3 = ("0.1.0", "0.2.0")


def began_before_0_3(folder: Path) -> bool:
    """Say whether the job in `folder` is from a release before 0.3.0."""
    return read_json(folder / "provenance.json", Provenance).release in _BEFORE_0_3


def check_run_can_carry_on(folder: Path, recipe: Recipe) -> None:
    """Refuse to finish a run that an earlier release would have trained otherwise."""
    if (change := next(_changes_to_a_run(recipe), None)) and began_before_0_3(folder):
        raise _refusal(folder, change)


def with_earlier_fastnet[AnyRecipe: Recipe](
    folder: Path, recipe: AnyRecipe, image_shape: tuple[int, int], train_count: int
) -> AnyRecipe:
    """Return the recipe with the fastnet defaults that its run began with."""
    if recipe.model != "fastnet" or not began_before_0_3(folder):
        return recipe
    blocks = max(1, round(math.log2(min(image_shape) / 4)))
    steps = Batching.even(train_count, recipe.batch_size).steps
    return replace(
        recipe,
        widths=recipe.widths or (32, 32, 64, 128, 256)[-blocks:],
        epochs=recipe.epochs or max(30, math.ceil(600 / steps)),
        learning_rate=plan_optimisation(recipe).learning_rate,
    )


def check_study_can_carry_on(folder: Path) -> None:
    """Refuse to finish a study whose folds had dev images, and whose strengths were fixed."""
    if (folder / "provenance.json").exists() and began_before_0_3(folder):
        raise _refusal(folder, "a study's arms")


def _changes_to_a_run(recipe: Recipe) -> Iterator[str]:
    if recipe.network:
        yield "a network of your own"
    if "weight-average" in recipe.reg:
        yield "weight averaging"
    is_narrow = recipe.widths and recipe.widths[0] < FEW_UNITS
    if recipe.model == "mlp" and "dropout" in recipe.reg and is_narrow:
        yield "dropout on narrow layers"


def _refusal(folder: Path, change: str) -> FitgapError:
    return FitgapError(
        f"{folder} was begun by an earlier fitgap, which trained {change} otherwise. "
        "It is left as it is. To start afresh, give a new --out."
    )
