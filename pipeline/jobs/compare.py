"""`compare`: which regularisers help, by paired and repeated cross-validation."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

from fitgap.data.collection import Collection, resized
from fitgap.data.splits import Splits
from fitgap.files import read_json, write_json
from fitgap.framework import quiet_imports
from fitgap.jobs.earlier import check_study_can_carry_on
from fitgap.jobs.folder import claim_folder, dated, is_finished, unfinished
from fitgap.jobs.networks import (
    backbone_revisions,
    checked_architecture,
    prepare_workload,
    problem_of,
    usual_side,
    without_idle_dropout,
)
from fitgap.jobs.preparation import check_finished_job, prepare_data, settle_folds
from fitgap.jobs.saved_settings import as_begun
from fitgap.progress import progress_bar
from fitgap.report.console import say
from fitgap.report.predictions import save_pictures
from fitgap.report.study import show_plan, show_round, show_study
from fitgap.report.study_page import write_study_page
from fitgap.settings import CompareSettings
from fitgap.study.arms import plan_arms
from fitgap.study.design import Design, plan_study
from fitgap.study.findings import Study
from fitgap.study.outcomes import OutcomeStore
from fitgap.study.rounds import carry_out, conduct
from fitgap.study.scheduling import open_pool
from fitgap.study.training import Training
from fitgap.study.workers import Pool
from fitgap.training.features import cached_backbone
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
            check_study_can_carry_on(folder)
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
    # A frozen backbone gets the images at its own size, and the other networks at theirs.
    sides = {usual_side([recipe]) for recipe in recipes if not cached_backbone(recipe)}
    shown = collection
    if sides and max(sides) != usual_side(recipes):
        shown = resized(collection, settings, max(sides))
    architectures = [checked_architecture(recipe, shown) for recipe in recipes]
    design = plan_study(settings, arms, collection, splits.unsealed, problem_of(shown))
    design = replace(design, dropped=len(splits.with_dropped("train", "dev")) - len(design.pool))
    shrunk_to = None
    if design.problem != problem_of(shown):
        shrunk_to = "{}x{}".format(*design.problem.image_shape)
        shown = resized(collection, replace(settings, size=shrunk_to))
    settle_folds(folder, collection, design.folds)
    with quiet_imports():
        from fitgap.training.device.policy import policy_for
        from fitgap.training.preview import augmentation_grid
    machine = policy_for(settings).machine
    if settings.ray:
        machine = Machine(machine.backend, f"Ray at {settings.ray}", settings.precision)
    show_plan(design, settings, machine, shrunk_to)
    study = _conduct(settings, design, collection, shown, OutcomeStore(folder), machine)

    augmenting = next((recipe for recipe in recipes if recipe.augment), recipes[0])
    augmented = augmentation_grid(shown.images, design.pool, augmenting)
    save_pictures(folder, collection, study.review, augmented)
    backbones = backbone_revisions(architectures)
    write_json(folder / "study.json", replace(study, backbones=backbones, shrunk_to=shrunk_to))


def _conduct(
    settings: CompareSettings,
    design: Design,
    collection: Collection,
    shown: Collection,
    store: OutcomeStore,
    machine: Machine,
) -> Study:
    """`shown` has the images that are trained on. Any features come from `collection`'s."""

    @cache
    def pool() -> Pool:
        workload = prepare_workload(collection, design.recipes, design.pool, design.train_count)
        workload = replace(workload, images=shown.images, problem=design.problem)
        return stack.enter_context(open_pool(workload, settings.workers, settings.ray))

    def train(trainings: list[Training]) -> None:
        left = [t for t in trainings if not all(store.has(n, t.fold, t.fraction) for n in t.names)]
        done = len(trainings) - len(left)
        show_round(trainings, done)
        if left:
            workers = pool()
            with progress_bar("Runs", len(trainings), done) as advance:
                carry_out(left, design.arms[0].name, workers, store, advance)

    with ExitStack() as stack:
        return conduct(design, collection, train, store.load, machine)
