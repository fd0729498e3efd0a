"""The plan of a study: its arms, its folds, and the trainings that those call for."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitgap.data.collection import Collection
from fitgap.models.architecture import Problem
from fitgap.settings import CompareSettings, Recipe
from fitgap.study.arms import Arm
from fitgap.study.budget import (
    affordable_problem,
    epoch_limit,
    epoch_work,
    schedule_for,
    usual_work,
)
from fitgap.study.folds import Dealing, Fold, largest_train_count, plan_folds
from fitgap.study.training import Training
from fitgap.training.features import cached_backbone
from fitgap.training.plan import Schedule, plan_optimisation

FOLDS, REPEATS = 5, 2
# Where work is scarce, three folds give twice as many held-out predictions for it as five do.
_THRIFTY_FOLDS = 3
_FEWEST_TRAININGS, _MOST_TRAININGS = 5, 25  # of an arm, in a study that follows its budget


@dataclass(frozen=True)
class Design:
    """Some arms, and the folds on which they may be trained.

    Attributes:
        pool: the images that take part, which is all but the test set.
        budget: the work to spend on undecided arms, or None if every arm runs on every fold.
        dropped: how many images corrections took out of the pool.
    """

    arms: list[Arm]
    pool: np.ndarray
    folds: list[Fold]
    fractions: list[float]
    problem: Problem
    budget: float | None
    dropped: int = 0

    @property
    def recipes(self) -> list[Recipe]:
        return [arm.recipe for arm in self.arms]

    @property
    def train_count(self) -> int:
        return largest_train_count(self.folds)

    @property
    def fold_count(self) -> int:
        return self.folds[-1].number + 1

    @property
    def fewest_repeats(self) -> int:
        return _first_repeats(self.fold_count) if self.budget else self.most_repeats

    @property
    def most_repeats(self) -> int:
        return self.folds[-1].repeat + 1

    @property
    def curve_arms(self) -> list[Arm]:
        """The learning curve follows the reference, and the full recipe or else the last arm."""
        others = self.arms[1:]
        return [self.arms[0], next((arm for arm in others if arm.name == "all"), others[-1])]

    def fractions_of(self, arm: Arm) -> list[float]:
        """Return the fractions of each fold's training images on which an arm is trained."""
        return [1.0, *self.fractions] if arm in self.curve_arms else [1.0]

    def schedule(self, recipe: Recipe) -> Schedule:
        """Return the limits of a recipe's runs."""
        return schedule_for(recipe, self.train_count)

    def epoch_work(self, recipe: Recipe) -> float:
        """Return what one epoch of a recipe takes from the budget."""
        return epoch_work(recipe, self.problem, self.train_count)

    def trainings(self, arms: Sequence[Arm], repeats: range) -> list[Training]:
        """Return what some arms need for some repeats."""
        sharing: dict[tuple[Arm, float], list[Arm]] = defaultdict(list)
        for arm in arms:
            for fraction in self.fractions_of(arm):
                # Early stopping only picks among the epochs of a run that goes on without it.
                run = replace(arm, name="", recipe=replace(arm.recipe, early_stop=False))
                sharing[run, fraction].append(arm)
        return [
            Training(
                names=tuple(arm.name for arm in served),
                recipe=run.recipe,
                fold=fold,
                fraction=fraction,
                schedule=self.schedule(run.recipe),
                open_ended=run.open_ended,
                keeps_snapshots=any(arm.recipe.early_stop for arm in served),
                searched=run.searched,
            )
            for (run, fraction), served in sharing.items()
            for fold in self.folds
            if fold.repeat in repeats
        ]


def plan_study(
    settings: CompareSettings,
    arms: list[Arm],
    collection: Collection,
    pool: np.ndarray,
    problem: Problem,
) -> Design:
    """Deal the folds, and size the images and the runs so that the first round fits the budget."""
    fractions = sorted(set(settings.learning_curve))

    def dealt(folds: int, repeats: int, budget: float | None) -> Design:
        dealing = Dealing(settings.seed, folds, repeats, fractions=fractions)
        return Design(arms, pool, plan_folds(dealing, collection, pool), fractions, problem, budget)

    if settings.folds or settings.repeats:
        design = dealt(settings.folds or FOLDS, settings.repeats or REPEATS, None)
    else:
        usual = (usual_work(arm.recipe, problem, len(pool)) for arm in arms)
        folds = FOLDS if REPEATS * FOLDS * sum(usual) <= settings.budget else _THRIFTY_FOLDS
        design = dealt(folds, _MOST_TRAININGS // folds, settings.budget)

    first_round = design.trainings(arms, range(_first_repeats(design.fold_count)))
    share, count = settings.budget / len(first_round), design.train_count
    if settings.size is None:
        on_pixels = [recipe for recipe in design.recipes if not cached_backbone(recipe)]
        problem = affordable_problem(on_pixels, problem, count, share)

    def sized(arm: Arm) -> Arm:
        is_fixed = arm.recipe.epochs or plan_optimisation(arm.recipe).schedule == "linear"
        recipe = replace(arm.recipe, epochs=epoch_limit(arm.recipe, problem, count, share))
        return replace(arm, recipe=recipe, open_ended=not is_fixed)

    return replace(design, arms=[*map(sized, arms)], problem=problem)


def _first_repeats(folds: int) -> int:
    return math.ceil(_FEWEST_TRAININGS / folds)
