"""Checks a job's networks against its data, and makes ready what they are given."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from fitgap.data.collection import Collection
from fitgap.errors import reported
from fitgap.framework import quiet_import
from fitgap.models import hub
from fitgap.models.architecture import Architecture, ModelError
from fitgap.settings import Recipe
from fitgap.study.design import Design
from fitgap.study.workload import Workload
from fitgap.training.features import Features
from fitgap.training.plan import (
    check_regularisers_act,
    plan_architecture,
    takes_dropout,
)

AnyRecipe = TypeVar("AnyRecipe", bound=Recipe)


def checked_architecture(recipe: Recipe, collection: Collection) -> Architecture:
    """Return the recipe's network, or refuse it. Only a user's own makes this load Keras."""
    architecture = plan_architecture(recipe, collection.images.shape, len(collection.classes))
    if architecture.own:
        with reported(ModelError):
            own = quiet_import("fitgap.models.own")
            architecture = own.described(architecture, collection.pixel_range)
    check_regularisers_act(recipe, architecture)
    return architecture


def without_idle_dropout(recipe: AnyRecipe, collection: Collection) -> AnyRecipe:
    """Return the recipe less the dropout that it has by default, if its network takes none."""
    if takes_dropout(checked_architecture(recipe, collection)):
        return recipe
    return replace(recipe, reg=tuple(name for name in recipe.reg if name != "dropout"))


@reported(ModelError)
def backbone_revisions(recipes: Sequence[Recipe]) -> dict[str, str | None]:
    return {
        r.backbone_name: hub.revision(r.backbone_name) for r in recipes if r.model == "pretrained"
    }


def prepare_features(
    collection: Collection,
    recipes: Sequence[Recipe],
    trained: np.ndarray,
    scored: np.ndarray,
    pool_count: int,
) -> dict[str, Features]:
    """For each frozen backbone among the recipes, by its name."""
    frozen = [recipe for recipe in recipes if recipe.is_frozen]
    return {
        name: quiet_import("fitgap.training.extraction").extract_features(
            collection.images,
            [r for r in frozen if r.backbone_name == name],
            trained,
            scored,
            pool_count,
        )
        for name in dict.fromkeys(recipe.backbone_name for recipe in frozen)
    }


def plain_features(collection: Collection, recipe: Recipe, positions: np.ndarray) -> np.ndarray:
    """Return `[len(positions), features]`, from the recipe's backbone, with no augmentation."""
    plain = Recipe(model="pretrained", backbone=recipe.backbone, augment=())
    (features,) = prepare_features(collection, [plain], positions, positions, 0).values()
    return features.rows[positions, 0, 0]


def prepare_workload(collection: Collection, design: Design) -> Workload:
    recipes = [arm.recipe for arm in design.arms]
    features = prepare_features(collection, recipes, design.pool, design.pool, len(design.pool))
    images, labels, classes = collection.images, collection.labels, collection.classes
    return Workload(
        images, labels, len(classes), recipes, design.train_count, features, collection.pixel_range
    )
