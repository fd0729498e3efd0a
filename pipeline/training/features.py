"""A frozen backbone's features for each view of the images. They stand in for the images."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitgap.models.families import family_of
from fitgap.settings import Recipe

_VIEWS, _FEW_IMAGES = 3, 1250


class View(NamedTuple):
    """What the augmenter makes of an image at one showing."""

    amounts: tuple[tuple[str, float], ...]
    showing: int


PLAIN = View((), 0)
MIRRORED = View((("alternate_flip", 1.0),), 1)


def cached_backbone(recipe: Recipe) -> str | None:
    """Return the name of the backbone, if any, whose features the recipe trains on."""
    return family_of(recipe).cached_backbone(recipe)


def is_in_features(recipe: Recipe, augmentation: str) -> bool:
    """Say whether an augmentation goes into cached features, and not into the training step."""
    return cached_backbone(recipe) is not None and augmentation != "mixup"


def step_amounts(recipe: Recipe) -> dict[str, float]:
    """Return the augmentation that the training step does itself."""
    return {name: x for name, x in recipe.amounts.items() if not is_in_features(recipe, name)}


def training_views(recipe: Recipe, pool_count: int) -> list[View]:
    """Return the views that an image takes in turn. MixUp is left to the step.

    Args:
        pool_count: the train and dev images together, which is the same in every command.
    """
    amounts = {name: x for name, x in recipe.amounts.items() if is_in_features(recipe, name)}
    if amounts.pop("flip", 0):
        amounts["alternate_flip"] = 1.0  # of so few views, exactly half should be mirrored
    chosen = tuple(sorted(amounts.items()))
    if chosen in (PLAIN.amounts, MIRRORED.amounts):
        return [PLAIN, MIRRORED] if chosen else [PLAIN]
    count = recipe.views or (_VIEWS if pool_count <= _FEW_IMAGES else 1)
    return [PLAIN, *(View(chosen, number + 1) for number in range(count))]


@dataclass(frozen=True)
class Features:
    """What a frozen backbone makes of a set of images.

    Attributes:
        rows: float32 `[views * images, 1, 1, features]`, one view after another.
        pool_count: what `training_views` was given.
    """

    rows: np.ndarray
    views: list[View]
    pool_count: int

    def first_row(self, view: View) -> int:
        """Return the row at which a view of the images begins."""
        return self.views.index(view) * (len(self.rows) // len(self.views))

    def as_scored(self, test_flips: bool) -> np.ndarray:
        """Return `[images, features]`. To a linear head, test flips are the mean of both views."""
        views = self.rows.reshape(len(self.views), -1, self.rows.shape[-1])
        plain = views[self.views.index(PLAIN)]
        return (plain + views[self.views.index(MIRRORED)]) / 2 if test_flips else plain

    def training_rows(self, recipe: Recipe) -> list[int]:
        """Return the first row of each view that a recipe trains on."""
        return [self.first_row(view) for view in training_views(recipe, self.pool_count)]
