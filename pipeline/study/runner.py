"""Carries out a study's tasks in one process, compiling once for each architecture."""

from dataclasses import replace

import numpy as np

from fitgap.data.store import Images
from fitgap.errors import FitgapError
from fitgap.settings import Recipe
from fitgap.study.design import Design, Task
from fitgap.study.outcomes import Outcome
from fitgap.training.trainer import Run, Trainer

_CURVE_IMAGES = 64  # few, since the curves shown are means over the folds


class Runner:
    def __init__(
        self, images: Images, labels: np.ndarray, class_count: int, design: Design
    ) -> None:
        self._data = images, labels, class_count
        self._design = design
        self._trainers: dict[tuple[object, ...], Trainer] = {}

    def run(self, task: Task) -> list[Outcome]:
        """An outcome for each of the task's arms."""
        stops = all(arm.recipe.early_stop for arm in task.arms)
        recipe = replace(task.arms[0].recipe, early_stop=stops)
        trainer, fold = self._trainer_for(recipe), task.fold
        # A fraction is repeated to full length, so that it differs in data and not in steps.
        train = np.resize(fold.train[task.fraction], len(fold.train[1]))
        try:
            run = trainer.run(recipe, train, fold.dev, fold.seed, curve_images=_CURVE_IMAGES)
        except FitgapError as error:
            raise FitgapError(f"In the arm {task.arms[0].name}: {error}") from error
        stopped = run.stopped_early or run
        return [_score(trainer, stopped if a.recipe.early_stop else run, task) for a in task.arms]

    def _trainer_for(self, recipe: Recipe) -> Trainer:
        key = _compiled_as(recipe)
        if key not in self._trainers:
            recipes = [arm.recipe for arm in self._design.arms if _compiled_as(arm.recipe) == key]
            self._trainers[key] = Trainer(*self._data, recipes, self._design.train_count)
        return self._trainers[key]


def _compiled_as(recipe: Recipe) -> tuple[object, ...]:
    network = recipe.model, recipe.hidden_widths, recipe.activation
    return *network, recipe.optimizer, recipe.batch_size, recipe.precision


def _score(trainer: Trainer, run: Run, task: Task) -> Outcome:
    trainer.network.restore(run.weights)
    train = trainer.score(task.fold.train[task.fraction])
    dev_logits, scored_logits = trainer.logits(task.fold.dev), trainer.logits(task.fold.scored)
    return Outcome(
        dev_logits, scored_logits, train.accuracy, train.loss, run.best_epoch, run.history
    )
