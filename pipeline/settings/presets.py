"""The defaults that differ for fastnet and for a frozen backbone. What the user gives stands."""

from collections.abc import Collection
from dataclasses import fields, replace
from typing import Any

from fitgap.settings.commands import CompareSettings, TrainingJob, TuneSettings
from fitgap.settings.recipe import Optimisation, Recipe
from fitgap.settings.strengths import AUTO_FLIP, STRENGTHS

MODELS_WITH_PRESETS = ("fastnet", "pretrained")
# Developed on the training images of the pets and CIFAR-10.
FASTNET_STRENGTHS = {"label_smoothing": 0.2, "zoom": 0.2, "jitter": 0.6}
_FASTNET = {
    "reg": ("label-smoothing",),
    "augment": (AUTO_FLIP, "zoom", "shift", "jitter"),
    "test_flips": True,
    "early_stop": False,
    "batch_size": 64,
}
_AMOUNTS = {name for name, strength in STRENGTHS.items() if strength.listed_in == "augment"}
_STEPS = {each.name for each in fields(Optimisation)} - {"class_weights", "early_stop", "precision"}


def with_presets[Job: TrainingJob](settings: Job, given: Collection[str]) -> Job:
    """Return the settings with their model's own defaults, for the options that are not `given`."""
    if settings.model == "fastnet" and not isinstance(settings, CompareSettings):
        return _for_fastnet(settings, given)
    if settings.model == "pretrained" and not settings.fine_tune:
        return _for_a_frozen_backbone(settings, given)
    return settings


def is_solvable(recipe: Recipe) -> bool:
    """Say whether a recipe is a linear head with L2, and asks nothing of gradient steps."""
    return (
        recipe.model == "pretrained"
        and not (recipe.fine_tune or recipe.augment or recipe.initializer or recipe.weight_decay)
        and recipe.reg == ("l2",)
        and all(getattr(recipe, name) == getattr(Recipe, name) for name in _STEPS)
    )


def _for_fastnet[Job: TrainingJob](settings: Job, given: Collection[str]) -> Job:
    """Its recipe works as a whole, so choosing any regulariser or augmentation sets it aside."""
    if not {"reg", "augment", *STRENGTHS}.isdisjoint(given):
        return settings
    # A search only starts from these strengths.
    preset: dict[str, Any] = _FASTNET | (
        {} if isinstance(settings, TuneSettings) else FASTNET_STRENGTHS
    )
    return replace(settings, **{name: v for name, v in preset.items() if name not in given})


def _for_a_frozen_backbone[Job: TrainingJob](settings: Job, given: Collection[str]) -> Job:
    """Each augmented view costs another pass of the backbone, and seldom gains anything."""
    is_an_arm = isinstance(settings, CompareSettings) and "augment" in (settings.arms or ())
    if {"augment", "views", *_AMOUNTS}.isdisjoint(given) and not is_an_arm:
        settings = replace(settings, augment=())
    if isinstance(settings, TuneSettings) and {"reg", "dropout"}.isdisjoint(given):
        with_only_l2 = replace(settings, reg=("l2",))
        return with_only_l2 if is_solvable(with_only_l2) else settings
    return settings
