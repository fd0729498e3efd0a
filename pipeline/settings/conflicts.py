"""Refuses a recipe whose options contradict each other, or would have no effect."""

from typing import TYPE_CHECKING

from fitgap.errors import FitgapError
from fitgap.settings.checks import option
from fitgap.settings.switches import SWITCHES

if TYPE_CHECKING:
    from fitgap.settings.recipe import Recipe


def check_recipe(recipe: "Recipe") -> None:
    _check_strengths_are_used(recipe)
    _check_model_takes_its_options(recipe)
    _check_layers(recipe)


def _check_strengths_are_used(recipe: "Recipe") -> None:
    for name, (switch, member) in SWITCHES.items():
        in_use = recipe.is_given(name) and getattr(recipe, name) not in (0, (0,))
        if in_use and member not in getattr(recipe, switch):
            raise FitgapError(f"{option(name)} has no effect: add {member} to --{switch}.")
    for name in ("l2", "l1"):
        if recipe.is_given(name) and recipe.is_given(f"{name}_lambda"):
            raise FitgapError(f"Give --{name} or --{name}-lambda, not both.")
    if (
        len(flips := [n for n in ("flip", "auto-flip", "alternate-flip") if n in recipe.augment])
        > 1
    ):
        raise FitgapError(f"Give {flips[0]} or {flips[1]} in --augment, not both.")


def _check_model_takes_its_options(recipe: "Recipe") -> None:
    pretrained = recipe.model == "pretrained"
    for name in ("model", "widths", "activation", "initializer", "precision"):
        if recipe.network and getattr(recipe, name) != getattr(type(recipe), name):
            raise FitgapError(f"{option(name)} has no effect: --network brings its own.")
    for name, usable, need in (
        ("unfrozen", recipe.network, "--network"),
        ("backbone", pretrained, "--model pretrained"),
        ("fine_tune", pretrained, "--model pretrained"),
        ("l2_towards", recipe.fine_tune, "--fine-tune"),
        ("views", recipe.is_frozen, "--model pretrained, without --fine-tune"),
    ):
        if getattr(recipe, name) and not usable:
            raise FitgapError(f"{option(name)} has no effect: it needs {need}.")
    if recipe.is_frozen and "cutmix" in recipe.augment:
        raise FitgapError("cutmix needs --fine-tune: cached features have no pixels to paste.")
    if recipe.optimizer == "muon" and recipe.model not in ("cnn", "fastnet"):
        raise FitgapError("--optimizer muon is for the filters of cnn and fastnet.")


def _check_layers(recipe: "Recipe") -> None:
    hidden = len(recipe.chosen("widths"))
    fewest = {"mlp": 1, "cnn": 2, "fastnet": 1}.get(recipe.model)
    if recipe.model == "logistic" and (hidden or any(recipe.dropout or ())):
        raise FitgapError("logistic has no hidden layer, so no --widths and no --dropout.")
    if recipe.model == "pretrained" and (hidden or recipe.activation != "relu"):
        raise FitgapError("pretrained has a linear head, so no --widths and no --activation.")
    if fewest and recipe.initializer == "zeros":
        raise FitgapError("--initializer zeros suits only logistic: hidden units never learn.")
    if fewest and hidden < fewest:
        raise FitgapError(f"--widths needs at least {fewest} for {recipe.model}.")
    layer_counts = dict.fromkeys(("l2", "l2_lambda", "l1", "l1_lambda"), hidden + 1)
    for name, layers in {**layer_counts, "dropout": hidden}.items():
        values = getattr(recipe, name)
        if values and values[1:] and (recipe.network or recipe.model in ("fastnet", "pretrained")):
            raise FitgapError(f"{option(name)} takes one value for {recipe.model_name}.")
        if values is not None and len(values) not in (1, layers):
            raise FitgapError(
                f"{option(name)} takes one value, or one for each of this "
                f"{recipe.model}'s {layers} layers, not {len(values)}."
            )
