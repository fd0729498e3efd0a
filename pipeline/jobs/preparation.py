"""The start of every job that trains: the data, its splits and any backbone's features."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from fitgap.data.audit import FOLDS, Audit, take_audit
from fitgap.data.collection import Collection, load_collection
from fitgap.data.kinship import straddling
from fitgap.data.provenance import Provenance, take_provenance, this_release
from fitgap.data.splits import Splits, check_splits, make_splits, write_splits
from fitgap.errors import FitgapError, reported
from fitgap.files import read_json, replacing, write_json
from fitgap.framework import quiet_import
from fitgap.jobs.folder import NETWORK
from fitgap.models import hub
from fitgap.models.architecture import Architecture, ModelError
from fitgap.report.console import say
from fitgap.report.contact_sheet import save_relatives_sheet
from fitgap.report.data import show_data, show_findings
from fitgap.settings import DataSettings, Recipe
from fitgap.study.design import Design
from fitgap.study.workload import Workload
from fitgap.training.features import Features
from fitgap.training.plan import (
    check_regularisers_act,
    network_file,
    plan_architecture,
    takes_dropout,
)

AnyRecipe = TypeVar("AnyRecipe", bound=Recipe)


def prepare_data(
    settings: DataSettings, folder: Path, pool_dev: bool = False
) -> tuple[Collection, Splits]:
    """Read and split the data. A job that was begun must find it as it was."""
    collection, splits, network = _read_inputs(settings, pool_dev)
    saved = folder / "provenance.json"
    begun = read_json(saved, Provenance) if saved.exists() else None
    if begun and begun.release != this_release():  # which may have carved them otherwise
        splits = begun.saved_splits(collection, splits)
    if (
        begun and read_json(folder / "audit.json", Audit).relatives is None
    ):  # its folds knew of none
        collection = replace(collection, relatives=[k for k in collection.relatives if k.certain])
    check_splits(collection, splits)
    audit = take_audit(collection, splits)
    provenance = take_provenance(collection, splits, network)
    if begun is None:
        if network:  # explain.py builds on it
            with replacing(folder / NETWORK) as scratch:
                shutil.copyfile(network, scratch)
        write_splits(folder / "splits.csv", collection, splits)
        write_json(folder / "audit.json", audit)
        save_relatives_sheet(folder, audit, collection)
        write_json(saved, provenance)
    elif differences := begun.differences(provenance):
        raise FitgapError(_have_changed(folder, begun, differences))
    show_data(audit, pool_dev)
    show_findings(audit)
    return collection, splits


def audit_folds(folder: Path, collection: Collection, design: Design) -> None:
    """Add to the job's audit any relatives that its folds had to part."""
    sides = [(fold.train[1], fold.scored) for fold in design.folds]
    if warnings := straddling(collection, FOLDS, sides):
        audit = read_json(folder / "audit.json", Audit)
        write_json(
            folder / "audit.json", replace(audit, straddling=audit.straddling | {FOLDS: warnings})
        )


def check_finished_job(settings: DataSettings, folder: Path, pool_dev: bool = False) -> None:
    """Keep a finished job's results from passing for those of other data. They need no data."""
    begun = read_json(folder / "provenance.json", Provenance)
    if is_earlier := begun.release != this_release():
        say(
            f"This job is from fitgap {begun.release}. CHANGELOG.md says which results should be "
            "run again.",
            style="yellow",
        )
    try:
        now = take_provenance(*_read_inputs(settings, pool_dev))
    except FitgapError as error:
        say(f"Its inputs could not be checked: {error}", style="yellow")
        return
    if differences := begun.differences(now):
        if not is_earlier:
            raise FitgapError(_have_changed(folder, begun, differences))
        say(_have_changed(folder, begun, differences), style="yellow")


def _read_inputs(settings: DataSettings, pool_dev: bool) -> tuple[Collection, Splits, Path | None]:
    network = getattr(settings, "network", None)
    network = network and network_file(network)
    collection = load_collection(settings)
    collection.check_trainable()
    return collection, make_splits(collection, settings, pool_dev), network


def _have_changed(folder: Path, begun: Provenance, differences: str) -> str:
    reading = (
        f", or fitgap {begun.release} read them otherwise"
        if begun.release != this_release()
        else ""
    )
    return (
        f"The inputs have changed since {folder} was begun{reading} ({differences}). "
        "To start afresh, give a new --out."
    )


def checked_architecture(recipe: Recipe, collection: Collection) -> Architecture:
    """Return the recipe's network, or refuse it. Only a user's own makes this load Keras."""
    architecture = plan_architecture(recipe, collection.images.shape, len(collection.classes))
    if architecture.own:
        with reported(ModelError):
            own = quiet_import("fitgap.models.own")
            architecture = own.described(architecture, collection.pixel_range)
    check_regularisers_act(recipe, architecture)
    return architecture


def without_idle_dropout(recipe: AnyRecipe, collection: Collection) -> AnyRecipe:
    """Return the recipe less the dropout that it has by default, if its network takes none."""
    if takes_dropout(checked_architecture(recipe, collection)):
        return recipe
    return replace(recipe, reg=tuple(name for name in recipe.reg if name != "dropout"))


@reported(ModelError)
def backbone_revisions(recipes: Sequence[Recipe]) -> dict[str, str | None]:
    return {
        r.backbone_name: hub.revision(r.backbone_name) for r in recipes if r.model == "pretrained"
    }


def prepare_features(
    collection: Collection,
    recipes: Sequence[Recipe],
    trained: np.ndarray,
    scored: np.ndarray,
    pool_count: int,
) -> dict[str, Features]:
    """For each frozen backbone among the recipes, by its name."""
    frozen = [recipe for recipe in recipes if recipe.is_frozen]
    return {
        name: quiet_import("fitgap.training.extraction").extract_features(
            collection.images,
            [r for r in frozen if r.backbone_name == name],
            trained,
            scored,
            pool_count,
        )
        for name in dict.fromkeys(recipe.backbone_name for recipe in frozen)
    }


def prepare_workload(collection: Collection, design: Design) -> Workload:
    recipes = [arm.recipe for arm in design.arms]
    features = prepare_features(collection, recipes, design.pool, design.pool, len(design.pool))
    images, labels, classes = collection.images, collection.labels, collection.classes
    return Workload(
        images, labels, len(classes), recipes, design.train_count, features, collection.pixel_range
    )
