"""`tune` by gradient steps: search by cross-validation, then train the chosen recipe."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from fitgap.data.collection import Collection
from fitgap.errors import FitgapError
from fitgap.files import read_json, write_json
from fitgap.jobs.earlier import began_before_0_3
from fitgap.jobs.folder import JOURNAL, SEARCH_RESULT, is_finished
from fitgap.jobs.networks import prepare_workload, without_idle_dropout
from fitgap.jobs.preparation import check_finished_job, prepare_data, settle_folds
from fitgap.jobs.saved_run import SavedRun
from fitgap.jobs.saved_settings import save_settings
from fitgap.jobs.train import finish_run, show_finished_run
from fitgap.progress import progress_bar
from fitgap.report.tuning import show_final_command, show_search, show_search_plan
from fitgap.settings import Recipe, TrainSettings, TuneSettings
from fitgap.settings.checks import project
from fitgap.study.design import FOLDS
from fitgap.study.folds import Dealing, Fold, largest_train_count, plan_folds
from fitgap.study.scheduling import open_pool, run_tasks
from fitgap.study.space import search_space, with_values
from fitgap.study.tuning.search import Search, read_journal
from fitgap.study.tuning.selection import Tuning, select


def search_and_train(settings: TuneSettings, folder: Path) -> SavedRun:
    """Run a search, or whatever is left of it, and train the recipe that it chooses."""
    concluded = folder / SEARCH_RESULT
    if concluded.exists() and is_finished(folder, "result.json"):
        check_finished_job(settings, folder, [settings])
        has_test = SavedRun.open(folder).result.test is not None
        show_search(read_json(concluded, Tuning), has_test)
        return show_finished_run(folder)
    settings, collection, splits = prepare_data(settings, folder, [settings])
    recipe = without_idle_dropout(project(settings, Recipe), collection)
    dealing = Dealing(
        settings.seed, settings.folds or FOLDS, settings.repeats, settings.dev_fraction
    )
    folds = plan_folds(dealing, collection, splits.unsealed)
    settle_folds(folder, collection, folds)
    # Once made, the choice stands: searching on after seeing the test score would unseal it.
    if not concluded.exists():
        write_json(concluded, _search(settings, recipe, collection, splits.unsealed, folds, folder))
    tuning = read_json(concluded, Tuning)

    chosen = with_values(recipe, tuning.chosen.values)
    final = replace(project(settings, TrainSettings), **vars(chosen))
    save_settings(folder, final)
    show_search(tuning, has_test=len(splits.test) > 0)
    if is_finished(folder, "result.json"):
        return show_finished_run(folder)
    show_final_command(final)
    return finish_run(final, collection, splits, folder, calibrate=True)


def _search(
    settings: TuneSettings,
    recipe: Recipe,
    collection: Collection,
    images: np.ndarray,
    folds: list[Fold],
    folder: Path,
) -> Tuning:
    count = len(images)
    if began_before_0_3(folder) and (tuning := _conclude_earlier_search(settings, count, folder)):
        return tuning
    show_search_plan(settings, folds[-1].number + 1, count, list(search_space(recipe)))
    workload = prepare_workload(collection, [recipe], images, largest_train_count(folds))
    with open_pool(workload, settings.workers, settings.ray) as pool:
        search = Search(settings, recipe, folds, folder / JOURNAL)
        with progress_bar(
            "Seconds", round(settings.search_seconds), int(search.seconds)
        ) as advance:
            for task, score in run_tasks(search.take, pool):
                search.report(task, score)
                advance(status=f"candidate {task.candidate}", to=int(search.seconds))
    return search.conclude(count)


def _conclude_earlier_search(
    settings: TuneSettings, image_count: int, folder: Path
) -> Tuning | None:
    """Its scores were calibrated otherwise, so no new candidate can be ranked among them."""
    candidates, seconds = read_journal(folder / JOURNAL)
    if not any(candidate.folds for candidate in candidates):
        return None
    states = [candidate.state for candidate in candidates if candidate.state != "unfinished"]
    is_spent = seconds > settings.search_seconds or len(states) >= (settings.trials or math.inf)
    if "complete" in states and is_spent:
        return select(candidates, image_count, seconds)
    choose = " To choose among those that it has, add --trials 1." if "complete" in states else ""
    raise FitgapError(
        f"{folder} was begun by an earlier fitgap, which scored candidates otherwise. "
        f"It is left as it is. To start afresh, give a new --out.{choose}"
    )
