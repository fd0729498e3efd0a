"""Turns a recipe into the exact numbers of one run, given the data."""

import math
from dataclasses import dataclass
from pathlib import Path

from fitgap.errors import FitgapError
from fitgap.models.architecture import Architecture, Backbone, OwnNetwork
from fitgap.models.strengths import Strengths, factor_from_lambda, size_dropout
from fitgap.settings import CompareSettings, Recipe

FEWEST_PATIENT_EPOCHS = 3
_FASTNET_LAST_SIDE = 4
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
        """Epochs that are never kept: on a small dev set, one of them often wins by luck."""
        return self.longest * 3 // 4 if self.anneals else min(self.shortest, self.longest) // 3


def network_file(name: str) -> Path:
    if not (file := Path(name).expanduser()).is_file():
        raise FitgapError(f"--network {name} does not exist.")
    return file.resolve()


def plan_architecture(
    recipe: Recipe, shape: tuple[int, ...], class_count: int, feature_count: int = 0
) -> Architecture:
    """The network for a stack of images of `shape`. `feature_count` is a backbone's, if known."""
    widths, image_shape = recipe.chosen("widths"), (shape[1], shape[2])
    if recipe.network:
        own = OwnNetwork(str(network_file(recipe.network)), unfrozen=recipe.unfrozen)
        return Architecture(image_shape, class_count, own=own)
    if recipe.model == "pretrained":
        backbone = Backbone(recipe.backbone_name, feature_count, recipe.fine_tune)
        return Architecture(image_shape, class_count, backbone=backbone)
    filters, units = (widths[:-1], widths[-1:]) if recipe.model == "cnn" else ((), widths)
    try:
        if recipe.model == "fastnet":
            blocks = max(1, round(math.log2(min(image_shape) / _FASTNET_LAST_SIDE)))
            filters = recipe.widths or widths[-blocks:]
            return Architecture(image_shape, class_count, filters, (), recipe.activation, "fast")
        return Architecture(image_shape, class_count, filters, units, recipe.activation)
    except ValueError as error:
        raise FitgapError(f"{error}. Give a larger --size, or fewer --widths.") from error


def compilation_key(recipe: Recipe, shape: tuple[int, ...], class_count: int) -> tuple[object, ...]:
    """Return a value that is equal for recipes that can share one compiled step."""
    architecture = plan_architecture(recipe, shape, class_count)
    optimizer, towards_zero = recipe.chosen("optimizer"), recipe.l2_towards == "zero"
    return architecture, optimizer, towards_zero, recipe.batch_size, recipe.precision


def plan_strengths(recipe: Recipe, architecture: Architecture, train_count: int) -> Strengths:
    layers = len(architecture.layer_names)

    def factors(kind: str) -> tuple[float, ...]:
        values = getattr(recipe, kind)
        if lambdas := getattr(recipe, f"{kind}_lambda"):
            values = tuple(factor_from_lambda(value, train_count) for value in lambdas)
        elif not values:
            default, cap = getattr(recipe.defaults, kind), _LARGEST_DEFAULT_FACTORS[kind]
            values = (min(cap, factor_from_lambda(default, train_count)) * (kind in recipe.reg),)
        return values * layers if len(values) == 1 else values

    rates = recipe.strength("dropout") or (0.0,)
    return Strengths(
        l2=factors("l2"),
        l1=factors("l1"),
        dropout=size_dropout(architecture, rates[0]) if len(rates) == 1 else rates,
        max_norm=recipe.strength("max_norm") or 0.0,
        weight_decay=recipe.weight_decay,
        label_smoothing=recipe.strength("label_smoothing") or 0.0,
        weight_average=recipe.strength("weight_average") or 0.0,
        towards_pretrained=recipe.fine_tune and recipe.l2_towards != "zero",
    )


def check_regularisers_act(recipe: Recipe, architecture: Architecture) -> None:
    """Refuse a regulariser that was asked for, but has nothing to act on."""
    is_default = recipe.reg in (Recipe.reg, CompareSettings.reg) and not any(recipe.dropout or ())
    is_asked_for = "dropout" in recipe.reg and not is_default
    if is_asked_for and not takes_dropout(architecture):
        place = "no Dense layer after its first" if architecture.own else "no hidden layer"
        raise FitgapError(
            f"Dropout has nowhere to act: {recipe.model_name} has {place}. Leave it out of --reg."
        )
    if recipe.batch_size == 1 and (mixing := {"mixup", "cutmix"} & set(recipe.augment)):
        raise FitgapError(f"{min(mixing)} mixes the images of a batch: give a larger --batch-size.")


def takes_dropout(architecture: Architecture) -> bool:
    return any(size_dropout(architecture, 1.0))


def plan_augmentation(recipe: Recipe) -> dict[str, float]:
    """What the training step does itself. A frozen backbone's views have had the rest."""
    return {name: x for name, x in recipe.amounts.items() if not recipe.is_cached(name)}


def plan_schedule(recipe: Recipe, steps_per_epoch: int, most_steps: float = math.inf) -> Schedule:
    """`most_steps` limits how far a run on a small set is lengthened by default."""

    def epochs(count: float) -> int:
        return math.ceil(count / steps_per_epoch)

    usual, anneals = recipe.defaults, recipe.chosen("schedule") == "linear"
    longest = recipe.epochs or max(usual.epochs, epochs(min(usual.steps, most_steps)))
    return Schedule(
        longest=longest,
        # An annealed run makes its gains at the end, so stopping only picks among its last epochs.
        shortest=longest if anneals else epochs(recipe.min_steps),
        patience=max(FEWEST_PATIENT_EPOCHS, epochs(recipe.patience)),
        anneals=anneals,
    )
