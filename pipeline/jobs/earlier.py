"""Keeps a job that an earlier release began from mixing its trainings with this release's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fitgap.data.provenance import Provenance
from fitgap.errors import FitgapError
from fitgap.files import read_json
from fitgap.models.architecture import FEW_UNITS
from fitgap.settings import Recipe
from fitgap.training.features import cached_backbone

_BEFORE_0_3 = ("0.1.0", "0.2.0")
_POOLS_WITH_ONE_VIEW = range(1001, 1251)


def began_before_0_3(folder: Path) -> bool:
    """Say whether the job in `folder` is from a release before 0.3.0."""
    return read_json(folder / "provenance.json", Provenance).release in _BEFORE_0_3


def check_run_can_carry_on(folder: Path, recipe: Recipe) -> None:
    """Refuse to finish a run that an earlier release would have trained otherwise."""
    _refuse(folder, _changes_to_a_run(recipe))


def check_study_can_carry_on(
    folder: Path, recipes: Sequence[Recipe], precision: str, pool_count: int
) -> None:
    """Refuse to finish a study that an earlier release would have trained otherwise."""

    def changes() -> Iterator[str]:
        for recipe in recipes:
            yield from _changes_to_a_run(recipe)
            if "float16" in (precision, recipe.precision):
                yield "studies in float16"
            if cached_backbone(recipe) and not recipe.views and pool_count in _POOLS_WITH_ONE_VIEW:
                yield "a frozen backbone on so many images"
        if len({recipe.widths for recipe in recipes if recipe.model == "fastnet"}) > 1:
            yield "fastnet arms of different widths"

    _refuse(folder, changes())


def _changes_to_a_run(recipe: Recipe) -> Iterator[str]:
    if recipe.network:
        yield "a network of your own"
    if "weight-average" in recipe.reg:
        yield "weight averaging"
    is_narrow = recipe.widths and recipe.widths[0] < FEW_UNITS
    if recipe.model == "mlp" and "dropout" in recipe.reg and is_narrow:
        yield "dropout on narrow layers"


def _refuse(folder: Path, changes: Iterator[str]) -> None:
    if (change := next(changes, None)) and began_before_0_3(folder):
        raise FitgapError(
            f"{folder} was begun by an earlier fitgap, which trained {change} otherwise. "
            "It is left as it is. To start afresh, give a new --out."
        )
