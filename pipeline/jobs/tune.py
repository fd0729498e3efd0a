"""`tune`: search by cross-validation, then train the chosen recipe as an ordinary run."""

import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from fitgap.data.collection import Collection
from fitgap.files import write_json
from fitgap.framework import quiet_import
from fitgap.jobs.folder import resumable_folder
from fitgap.jobs.preparation import prepare_data, prepare_workload
from fitgap.progress import progress_bar
from fitgap.report.run import show_files
from fitgap.report.tuning import show_search_plan, show_tuning
from fitgap.settings import Recipe, TrainSettings, TuneSettings
from fitgap.settings.checks import project
from fitgap.study.arms import Arm
from fitgap.study.design import Design, plan_folds
from fitgap.study.outcomes import OutcomeStore
from fitgap.study.scheduling import default_workers, run_tasks
from fitgap.study.search import Search
from fitgap.study.selection import Tuning
from fitgap.study.space import search_space, with_values
from fitgap.training.plan import plan_architecture
from fitgap.training.records import Result


def tune(settings: TuneSettings) -> Result:
    recipe = project(settings, Recipe)
    with resumable_folder(settings, "tune", last_file="result.json") as folder:
        collection, splits = prepare_data(settings, folder)
        plan_architecture(recipe, collection.images.shape, len(collection.classes))
        folds = plan_folds(settings, collection, splits.unsealed)
        design = Design([Arm("start", recipe)], splits.unsealed, folds, [])
        OutcomeStore(folder).bind(design.fingerprint(collection))
        tuning = _search(settings, design, collection, folder)
        write_json(folder / "tune.json", tuning)

        chosen = with_values(recipe, tuning.chosen.values)
        final = replace(project(settings, TrainSettings), **vars(chosen))
        show_tuning(tuning, final, has_test=len(splits.test) > 0)
        shutil.rmtree(folder / "tensorboard", ignore_errors=True)  # of an interrupted final run
        single_run = quiet_import("fitgap.jobs.single_run")
        result = single_run.run(final, collection, splits, folder, tuned=True)
    show_files(folder)
    return result


def _search(settings: TuneSettings, design: Design, collection: Collection, folder: Path) -> Tuning:
    show_search_plan(settings, design, list(search_space(design.arms[0].recipe)))
    hardware = quiet_import("fitgap.training.device").detect_hardware()
    workload = prepare_workload(collection, design)
    search = Search(settings, design, collection.labels, folder)
    workers, shown = settings.workers or default_workers(hardware.is_gpu), int(search.seconds)
    with (
        progress_bar("Seconds", round(60 * settings.minutes), done=shown) as advance,
        closing(run_tasks(search.take, workload, workers)) as finished,
    ):
        for task, outcomes in finished:
            search.report(task, outcomes)
            advance(int(search.seconds) - shown, status=f"candidate {task.arms[0].name}")
            shown = int(search.seconds)
    return search.conclude()
