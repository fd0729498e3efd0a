"""Carries out a study's tasks in one process, compiling once for each architecture."""

from dataclasses import replace

import numpy as np

from fitgap.errors import DivergedError
from fitgap.settings import Recipe
from fitgap.study.design import Task
from fitgap.study.outcomes import Outcome
from fitgap.study.workload import Workload
from fitgap.training.device.hardware import exact_float32
from fitgap.training.device.policy import policy_for
from fitgap.training.evaluator import Evaluator
from fitgap.training.plan import compilation_key
from fitgap.training.table import ImageTable
from fitgap.training.trainer import Trained, Trainer

_CURVE_IMAGES = 64  # few, since the curves shown are means over the folds


class Runner:
    """`sharers` is how many runners have the same GPU."""

    def __init__(self, workload: Workload, sharers: int = 1) -> None:
        self._workload, self._sharers = workload, sharers
        self._tables: dict[int, ImageTable] = {}
        self._trainers: dict[tuple[object, ...], Trainer] = {}

    @exact_float32()
    def run(self, task: Task) -> list[Outcome] | None:
        """An outcome for each of the task's arms, or None if the loss diverged."""
        stops = all(arm.recipe.early_stop for arm in task.arms)
        recipe = replace(task.arms[0].recipe, early_stop=stops)
        trainer, fold = self._trainer_for(recipe), task.fold
        # A fraction is repeated to full length, so that it differs in data and not in steps.
        train = np.resize(fold.train[task.fraction], len(fold.train[1]))
        try:
            run = trainer.run(recipe, train, fold.dev, fold.seed, curve_images=_CURVE_IMAGES)
        except DivergedError:
            return None
        stopped = run.stopped_early or run
        outcomes = [
            _score(trainer.evaluator, stopped if a.recipe.early_stop else run, task)
            for a in task.arms
        ]
        return outcomes if all(outcome.is_finite for outcome in outcomes) else None

    def _key(self, recipe: Recipe) -> tuple[object, ...]:
        return compilation_key(recipe, self._workload.images.shape, self._workload.class_count)

    def _trainer_for(self, recipe: Recipe) -> Trainer:
        key, work = self._key(recipe), self._workload
        if key not in self._trainers:
            recipes = [other for other in work.recipes if self._key(other) == key]
            inputs, policy = work.inputs_for(recipe), policy_for(recipe, sharers=self._sharers)
            table = self._tables.get(id(inputs))
            trainer = Trainer(
                inputs,
                work.labels,
                work.class_count,
                recipes,
                work.train_count,
                policy,
                table,
                work.pixel_range,
            )
            self._trainers[key], self._tables[id(inputs)] = trainer, trainer.table
        return self._trainers[key]


def _score(evaluator: Evaluator, run: Trained, task: Task) -> Outcome:
    evaluator.score_with(run.weights)
    train = evaluator.score(task.fold.train[task.fraction])
    dev_logits, scored_logits = map(evaluator.logits, (task.fold.dev, task.fold.scored))
    return Outcome(
        dev_logits, scored_logits, train.accuracy, train.loss, run.best_epoch, run.history
    )
