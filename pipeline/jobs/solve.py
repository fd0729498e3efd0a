"""`tune` for a frozen backbone: choose its head by nested cross-validation, and fit it on all."""

import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from fitgap.data.collection import Collection
from fitgap.data.parallel import blocks
from fitgap.data.splits import ROLES, Splits
from fitgap.errors import FitgapError
from fitgap.files import recorded, write_csv, write_json
from fitgap.framework import quiet_imports
from fitgap.jobs.folder import UNFINISHED
from fitgap.jobs.networks import prepare_workload
from fitgap.jobs.preparation import prepare_data, settle_folds
from fitgap.jobs.saved_settings import save_settings
from fitgap.models import hub
from fitgap.report.console import say, show_fields
from fitgap.report.run import setup_fields
from fitgap.report.solution import show_solution
from fitgap.scoring.intervals import cross_validated_interval
from fitgap.scoring.metrics import brier
from fitgap.scoring.review import predictions
from fitgap.settings import Recipe, TrainSettings, TuneSettings
from fitgap.settings.checks import project
from fitgap.study.folds import Dealing, plan_even_folds
from fitgap.study.tuning.nested import STRENGTHS, Choice, FoldHeads, Nested, usual_folds
from fitgap.study.tuning.solution import Attempt, Obstacle, Solution
from fitgap.training.result import Epoch, OutOfFold
from fitgap.training.solver import Solver
from fitgap.training.tensorboard import TensorBoardLog

_BETWEEN_LOOKS = 128  # images, between one look at the clock and the next


class _Candidate(NamedTuple):
    recipe: Recipe
    heads: FoldHeads
    choice: Choice


def solve(settings: TuneSettings, folder: Path) -> None:
    """Fill the folder with a run. Features stay in the cache, so to carry on is to begin again."""
    deadline = time.monotonic() + 60 * (settings.minutes or 0)
    settings, collection, splits = prepare_data(settings, folder, [settings], True, has_dev=False)
    count = settings.folds or usual_folds(len(splits.train))
    dealing = Dealing(settings.seed, count, settings.repeats)
    folds = plan_even_folds(dealing, collection, splits.with_dropped("train"))
    settle_folds(folder, collection, folds)
    started, nested = time.perf_counter(), Nested(folds)
    best, attempts = _compare(settings, collection, splits, nested, deadline)
    strength = best.choice.strength
    factor, curve = strength / (2 * len(splits.train)), best.heads.learning_curve(strength)
    solution = Solution(strength, factor, best.heads.path(), curve, attempts)

    recorded(folder / UNFINISHED).touch()
    write_json(folder / Solution.FILE, solution)
    # A ridge's lambda would not suit gradient steps on the cross-entropy, so it is no setting.
    final = replace(project(settings, TrainSettings), **vars(best.recipe))
    final = replace(final, early_stop=False)
    save_settings(folder, final)
    _finish(final, collection, splits, folder, best.choice, nested, solution, started)
    (folder / UNFINISHED).unlink()


def _compare(
    settings: TuneSettings, collection: Collection, splits: Splits, nested: Nested, deadline: float
) -> tuple[_Candidate, list[Attempt]]:
    """The first recipe is always tried. Each other is tried while there is time."""
    pool, count = splits.with_dropped("train"), len(splits.train)
    given = settings.l2_lambda or tuple(2 * count * factor for factor in settings.l2 or ())
    best, attempts = None, []
    for recipe in islice(_recipes(settings), settings.trials if settings.minutes else 1):
        attempt = Attempt(hub.full_name(recipe.backbone), recipe.test_flips, "not chosen")
        if best and (obstacle := _extract_in_time(collection, recipe, pool, deadline)):
            attempts.append(replace(attempt, state=obstacle))
            continue
        features = prepare_workload(collection, [recipe], pool, count).scored_features(recipe)
        heads = FoldHeads(
            features,
            collection.labels,
            len(collection.classes),
            nested.folds,
            [*given] or STRENGTHS,
            settings.class_weights,
        )
        nested.consider(heads)
        choice = heads.choose()
        attempts.append(replace(attempt, brier=float(choice.errors.mean())))
        if best is None or choice.gains_on(best.choice):
            best, chosen = _Candidate(recipe, heads, choice), len(attempts) - 1
    assert best
    attempts[chosen] = replace(attempts[chosen], state="chosen")
    return best, attempts


def _recipes(settings: TuneSettings) -> Iterator[Recipe]:
    """From the likeliest to be best. What the user gave stays fixed."""
    recipe = project(settings, Recipe)
    backbones = [recipe.backbone] if recipe.backbone else [None, *[*hub.BACKBONES][1:]]
    for test_flips in (True,) if recipe.test_flips else (False, True):
        for backbone in backbones:
            yield replace(recipe, backbone=backbone, test_flips=test_flips)


def _extract_in_time(
    collection: Collection, recipe: Recipe, pool: np.ndarray, deadline: float
) -> Obstacle | None:
    """Fill the cache with a recipe's features, or say why not."""
    for images in blocks(pool, _BETWEEN_LOOKS):
        if time.monotonic() > deadline:
            return "out of time"
        try:
            prepare_workload(collection, [recipe], images, len(images))
        except FitgapError as error:
            say(str(error), style="yellow")
            return "unavailable"
    return None


def _finish(
    settings: TrainSettings,
    collection: Collection,
    splits: Splits,
    folder: Path,
    choice: Choice,
    nested: Nested,
    solution: Solution,
    started: float,
) -> None:
    with quiet_imports():
        from fitgap.jobs.run_outputs import Outputs
        from fitgap.training.device.policy import policy_for
    recipe = replace(project(settings, Recipe), l2=None, l2_lambda=(choice.strength,))
    workload = prepare_workload(
        collection, [recipe], splits.with_dropped(*ROLES), len(splits.train)
    )
    fit = Solver(workload, choice.calibration).fit(recipe, splits.train, splits.dev, settings.seed)
    images, logits = nested.out_of_fold()
    is_kept = collection.is_kept[images]
    is_right = logits[is_kept].argmax(axis=1) == collection.labels[splits.train]
    interval = cross_validated_interval(is_right, collection.groups[splits.train])
    _save_out_of_fold(folder, collection, splits.train, softmax(logits[is_kept], axis=1))

    outputs = Outputs(folder, settings, collection, splits)
    result = outputs.score(
        fit,
        images,
        logits,
        epoch_limit=0,
        seconds=time.perf_counter() - started,
        machine=replace(policy_for(recipe).machine, precision="float32"),
        temperature=choice.calibration.temperature,
        out_of_fold=OutOfFold(nested.folds[-1].number + 1, interval),
    )
    show_fields(
        setup_fields(settings, fit.architecture, fit.strengths, result.machine, result.backbones)
    )
    show_solution(solution)
    shutil.rmtree(folder / "saved_model", ignore_errors=True)  # an interrupted attempt's
    model = outputs.save_model(fit)
    with closing(TensorBoardLog(folder / "tensorboard")) as log:
        log.rewind({})
        for step, p in enumerate(solution.path, 1):
            log.add_epoch(
                Epoch(step, p.train_accuracy, p.train_error, p.accuracy, p.error, p.strength), {}
            )
        outputs.log_outcome(log, result)
    outputs.publish(fit, model, result)


def _save_out_of_fold(
    folder: Path, collection: Collection, images: np.ndarray, probabilities: np.ndarray
) -> None:
    errors = brier(probabilities, collection.labels[images]).astype(float).round(6).tolist()
    rows = zip(images, predictions(collection, images, probabilities), errors, strict=True)
    write_csv(
        folder / "out_of_fold.csv",
        ("path", "label", "predicted", "confidence", "brier", "digest"),
        (
            (p.path, p.label, p.predicted, round(p.confidence, 6), error, collection.digests[at])
            for at, p, error in rows
        ),
    )
