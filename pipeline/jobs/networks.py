"""Checks a job's networks against its data, and makes ready what they are given."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fitgap.data.collection import Collection
from fitgap.errors import reported
from fitgap.framework import quiet_imports
from fitgap.models.architecture import Architecture, ModelError, Problem
from fitgap.models.families import family_of
from fitgap.settings import Recipe
from fitgap.training.features import Features, cached_backbone
from fitgap.training.fitting import Workload
from fitgap.training.plan import check_regularisers_act, plan_architecture


def checked_architecture(recipe: Recipe, collection: Collection) -> Architecture:
    """Return the recipe's network, or refuse it."""
    with quiet_imports():
        architecture = plan_architecture(recipe, problem_of(collection))
    check_regularisers_act(recipe, architecture)
    return architecture


def usual_side(recipes: Sequence[Recipe]) -> int:
    """Return the side that large images are cut to, so that they suit all the recipes."""
    return max(family_of(recipe).defaults.side for recipe in recipes)


def without_idle_dropout[AnyRecipe: Recipe](recipe: AnyRecipe, collection: Collection) -> AnyRecipe:
    """Return the recipe less the dropout that it has by default, if its network takes none."""
    if checked_architecture(recipe, collection).dropout_sites:
        return recipe
    return replace(recipe, reg=tuple(name for name in recipe.reg if name != "dropout"))


@reported(ModelError)
def backbone_revisions(architectures: Sequence[Architecture]) -> dict[str, str | None]:
    """Return the hub's commit for each backbone among the networks."""
    return {name: at for each in architectures for name, at in each.backbone_revisions().items()}


def prepare_workload(
    collection: Collection,
    recipes: list[Recipe],
    pool: np.ndarray,
    train_count: int,
    trained: np.ndarray | None = None,
    scored: np.ndarray | None = None,
) -> Workload:
    """Return what a fitter needs, with the features of any frozen backbone.

    Args:
        pool: the train and dev images.
        trained, scored: the images that are ever trained on or scored, if not just the pool.
    """
    trained, scored = (pool if each is None else each for each in (trained, scored))
    features = {}
    for name in filter(None, dict.fromkeys(map(cached_backbone, recipes))):
        sharing = [recipe for recipe in recipes if cached_backbone(recipe) == name]
        features[name] = _extract(name, collection, sharing, trained, scored, len(pool))
    problem = problem_of(collection)
    return Workload(collection.images, collection.labels, problem, recipes, train_count, features)


def plain_features(collection: Collection, backbone: str, positions: np.ndarray) -> np.ndarray:
    """Return a backbone's `[len(positions), features]`, with no augmentation."""
    return _extract(backbone, collection, [], positions, positions, 0).rows[positions, 0, 0]


def _extract(backbone: str, collection: Collection, *wanted: Any) -> Features:
    with quiet_imports():
        from fitgap.training.extraction import extract_features
    in_int8 = collection.in_int8.get(backbone)
    return extract_features(backbone, collection.images, *wanted, in_int8=in_int8)


def problem_of(collection: Collection) -> Problem:
    """Return what a network for the collection is planned for."""
    _, height, width, _ = collection.images.shape
    return Problem((height, width), len(collection.classes), collection.pixel_range)
