"""`compare`: which regularisers help, by paired and repeated cross-validation."""

import math
from collections import deque
from dataclasses import replace
from pathlib import Path

from fitgap.data.collection import Collection
from fitgap.data.splits import Splits
from fitgap.errors import DivergedError
from fitgap.files import read_json, write_json
from fitgap.framework import quiet_imports
from fitgap.jobs.earlier import check_study_can_carry_on
from fitgap.jobs.folder import claim_folder, dated, is_finished, unfinished
from fitgap.jobs.networks import (
    backbone_revisions,
    checked_architecture,
    prepare_workload,
    without_idle_dropout,
)
from fitgap.jobs.preparation import audit_folds, check_finished_job, prepare_data
from fitgap.jobs.saved_settings import as_begun
from fitgap.progress import progress_bar
from fitgap.report.console import say
from fitgap.report.predictions import save_pictures
from fitgap.report.study import show_plan, show_study
from fitgap.report.study_page import write_study_page
from fitgap.settings import CompareSettings
from fitgap.study.analysis import analyse
from fitgap.study.arms import plan_arms
from fitgap.study.design import Design, Task, plan_study
from fitgap.study.findings import Study
from fitgap.study.outcomes import OutcomeStore
from fitgap.study.scheduling import open_pool, run_tasks
from fitgap.training.result import Machine


def compare(settings: CompareSettings) -> Study:
    """Run a study, or whatever is left of it, and show its findings."""
    asked_for = [arm.recipe for arm in plan_arms(settings)]
    begun = unfinished(settings, "study", "study.json")
    with claim_folder(settings, dated("study"), begun) as folder:
        settings = as_begun(folder, settings)
        if is_finished(folder, "study.json"):
            check_finished_job(settings, folder, asked_for, pool_dev=True)
            say("This study's runs are done already. These are its saved results.")
        else:
            settings, collection, splits = prepare_data(settings, folder, asked_for, pool_dev=True)
            _finish_study(settings, collection, splits, folder)
        if (folder / "figures").is_dir() and not (folder / "report.html").exists():
            write_study_page(folder)
    study = read_json(folder / "study.json", Study)
    show_study(study, settings, folder)
    return study


def _finish_study(
    settings: CompareSettings, collection: Collection, splits: Splits, folder: Path
) -> None:
    arms = plan_arms(without_idle_dropout(settings, collection))
    recipes = [arm.recipe for arm in arms]
    architectures = [checked_architecture(recipe, collection) for recipe in recipes]
    design, store = plan_study(settings, arms, collection, splits.unsealed), OutcomeStore(folder)
    store.bind(design.fingerprint(collection))
    audit_folds(folder, collection, design)
    with quiet_imports():
        from fitgap.training.device.policy import policy_for
        from fitgap.training.preview import augmentation_grid
    machine = policy_for(settings).machine
    check_study_can_carry_on(folder, recipes, machine.precision, len(design.pool))
    if settings.ray:
        machine = Machine(machine.backend, f"Ray at {settings.ray}", settings.precision)
    _run_what_is_left(settings, design, collection, store, machine)

    diverged = [arm.name for arm in design.arms if store.has_diverged(arm)]
    if len(diverged) == len(arms):
        raise DivergedError(f"in every arm, so the study in {folder} is over")
    study = analyse(design, collection, store.load, machine, diverged)
    shown = next((recipe for recipe in recipes if recipe.augment), recipes[0])
    augmented = augmentation_grid(collection.images, design.pool, shown)
    save_pictures(folder, collection, study.review, augmented)
    write_json(folder / "study.json", replace(study, backbones=backbone_revisions(architectures)))


def _run_what_is_left(
    settings: CompareSettings,
    design: Design,
    collection: Collection,
    store: OutcomeStore,
    machine: Machine,
) -> None:
    tasks = design.tasks()
    waiting = deque(task for task in tasks if store.left_of(task))
    done = len(tasks) - len(waiting)
    show_plan(design, machine, math.prod(collection.images.shape[1:3]), done)
    if not waiting:
        return

    def take() -> Task | None:
        while waiting:
            if task := store.left_of(waiting.popleft()):
                return task
            advance()
        return None

    workload = prepare_workload(collection, design.recipes, design.pool, design.train_count)
    with (
        open_pool(workload, settings.workers, settings.ray) as pool,
        progress_bar("Runs", len(tasks), done) as advance,
    ):
        for task, outcomes in run_tasks(take, pool):
            if outcomes is not None:
                for arm, outcome in zip(task.arms, outcomes, strict=True):
                    store.save(arm, task.fold, task.fraction, outcome)
                advance(status=task.fold.name)
                continue
            # An arm that shared this training may have stopped early, before it went wrong.
            for arm in [arm for arm in task.arms if not arm.recipe.early_stop] or task.arms:
                store.mark_diverged(arm, task.fold)
            waiting.appendleft(task)
