"""Weighs a study's work, and fits its runs to a budget.

Work is in minutes of two cores that have AVX2 but no bfloat16. It is computed from the network's
shape and never timed, so a seed gives the same study on a busy machine as on a quick one.
"""

import math

from fitgap.data.feed import Batching
from fitgap.models.architecture import Problem
from fitgap.settings import Recipe
from fitgap.training.plan import Schedule, plan_architecture, plan_optimisation, plan_schedule

CURVE_IMAGES, WATCHED_IMAGES = 128, 64  # train and held-out images that are scored every epoch
FEWEST_EPOCHS = 10  # a shorter run would say nothing about overfitting, whatever the budget
_LONGEST = 2  # times the usual run, which leaves a regularised network the time to learn
_SMALLEST_SIDE = 32
# Seconds of one core, fitted to runs of mlp and cnn.
_EPOCH, _STEP, _WEIGHT_UPDATE, _MULTIPLICATION = 0.012, 7e-4, 4e-9, 1e-10


def epoch_work(recipe: Recipe, problem: Problem, train_count: int) -> float:
    """Return the work of training for one epoch, and of scoring after it."""
    architecture = plan_architecture(recipe, problem)
    steps = Batching.even(train_count, recipe.batch_size).steps
    images = train_count + (CURVE_IMAGES + WATCHED_IMAGES) / 3  # scoring has no gradients
    seconds = (
        _EPOCH
        + steps * (_STEP + architecture.parameter_count * _WEIGHT_UPDATE)
        + images * architecture.multiplications * _MULTIPLICATION
    )
    return seconds / 2 / 60


def schedule_for(recipe: Recipe, train_count: int) -> Schedule:
    """Return the limits of a run on so many images."""
    return plan_schedule(recipe, Batching.even(train_count, recipe.batch_size).steps)


def usual_work(recipe: Recipe, problem: Problem, train_count: int) -> float:
    """Return the work of a run that is as long as `train` allows."""
    schedule = schedule_for(recipe, train_count)
    return schedule.longest * epoch_work(recipe, problem, train_count)


def epoch_limit(recipe: Recipe, problem: Problem, train_count: int, share: float) -> int:
    """Return the most epochs that a run may have, if it can spend `share` of work."""
    schedule = schedule_for(recipe, train_count)
    if recipe.epochs:
        return recipe.epochs
    affordable = math.floor(share / epoch_work(recipe, problem, train_count))
    if affordable < schedule.longest or schedule.anneals:
        return min(schedule.longest, max(FEWEST_EPOCHS, affordable))
    # Beyond the usual length, a second repeat is worth more than a longer run.
    return min(_LONGEST * schedule.longest, max(schedule.longest, affordable // 2))


def affordable_problem(
    recipes: list[Recipe], problem: Problem, train_count: int, share: float
) -> Problem:
    """Return the problem on images that are halved until a run can afford to overfit.

    That takes the usual epochs, and half of the usual steps. Fewer images would overfit more.
    """

    def is_too_large(recipe: Recipe) -> bool:
        usual_epochs = plan_optimisation(recipe).epochs * epoch_work(recipe, problem, train_count)
        return max(usual_epochs, usual_work(recipe, problem, train_count) / 2) > share

    if any(
        r.epochs or r.widths or not plan_architecture(r, problem).takes_any_size for r in recipes
    ):
        return problem
    while min(problem.image_shape) >= 2 * _SMALLEST_SIDE and any(map(is_too_large, recipes)):
        height, width = problem.image_shape
        problem = Problem((height // 2, width // 2), problem.class_count, problem.array_range)
    return problem
