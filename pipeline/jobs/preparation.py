"""The start of every job that trains: its data, its splits, and what follows from them."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fitgap.data import corrections
from fitgap.data.audit import FOLDS, Audit, straddling, take_audit
from fitgap.data.collection import Collection, load_collection
from fitgap.data.mirroring import mirror_accuracies
from fitgap.data.provenance import Provenance, take_provenance, this_release
from fitgap.data.relatives.shots import find_shots
from fitgap.data.splits import ROLES, Splits, check_splits, make_splits, write_splits
from fitgap.errors import FitgapError, reported
from fitgap.files import read_json, replacing, write_json
from fitgap.jobs.folder import NETWORK
from fitgap.jobs.int8_features import with_int8_features
from fitgap.jobs.networks import plain_features, usual_side
from fitgap.jobs.saved_settings import save_settings
from fitgap.models.architecture import ModelError
from fitgap.models.own import network_path
from fitgap.report.console import say
from fitgap.report.contact_sheet import save_relatives_sheet
from fitgap.report.data import show_data, show_findings
from fitgap.settings import Recipe
from fitgap.settings.commands import TrainingJob
from fitgap.settings.strengths import AUTO_FLIP, with_flip
from fitgap.study.folds import Fold, fingerprint
from fitgap.training.features import cached_backbone


def prepare_data[Job: TrainingJob](
    settings: Job,
    folder: Path,
    recipes: Sequence[Recipe],
    pool_dev: bool = False,
    has_dev: bool = True,
) -> tuple[Job, Collection, Splits]:
    """Read and split the data, and settle any auto-flip. A begun job must find the data as it was.

    Args:
        recipes: all that the job will train.
        has_dev: false for a job that fits its model on train and dev together.
    """
    collection, splits, network = _read_inputs(settings, recipes, pool_dev, has_dev)
    collection = with_int8_features(collection, splits, recipes)
    if grouping := _grouping_backbone(settings, recipes):
        check_splits(collection, splits)  # before the minutes that features can take
        used = splits.with_dropped(*ROLES)
        shots = find_shots(plain_features(collection, grouping, used), used)
        if len(shots.pairs):
            if has_dev:
                splits = make_splits(collection, settings, pool_dev, shots)
            collection = collection.with_relatives(shots)
    saved = folder / "provenance.json"
    begun = read_json(saved, Provenance) if saved.exists() else None
    if begun and (grouping or begun.release != this_release()):  # they may be carved otherwise now
        splits = begun.saved_splits(collection, splits)
        collection = with_int8_features(collection, splits, recipes)
    check_splits(collection, splits)
    provenance = take_provenance(collection, splits, network)
    if begun and (differences := begun.differences(provenance)):
        raise FitgapError(_have_changed(folder, begun, differences))

    if AUTO_FLIP in settings.augment:
        flips, collection = _judge_flips(collection, splits)
        augment, test_flips = with_flip(settings.augment, flips), settings.test_flips and flips
        settings = replace(settings, augment=augment, test_flips=test_flips)
        save_settings(folder, settings)
    audit = take_audit(collection, splits)
    if begun is None:
        for name, given in ((NETWORK, network), (corrections.FILE, settings.corrections)):
            if given:  # explain.py needs them as they are now
                with replacing(folder / name) as scratch:
                    shutil.copyfile(Path(given).expanduser(), scratch)
        write_splits(folder / "splits.csv", collection, splits)
        write_json(folder / "audit.json", audit)
        save_relatives_sheet(folder, audit, collection)
        write_json(saved, provenance)
    show_data(audit, pool_dev)
    show_findings(audit)
    return settings, collection, splits


def _grouping_backbone(settings: TrainingJob, recipes: Sequence[Recipe]) -> str | None:
    """The first backbone whose features are computed anyway, and so can show relatives."""
    return (
        next(filter(None, map(cached_backbone, recipes)), None)
        if settings.groups == "auto"
        else None
    )


def _judge_flips(collection: Collection, splits: Splits) -> tuple[bool, Collection]:
    """Return whether to flip, and the collection with a note of the reason if not."""
    if (found := mirror_accuracies(collection, splits.train)) is None:
        return True, collection
    images, plain, mirrored = found
    note = (
        f"Flips are off, because a mirror seems to change the class. A quick test gets {plain:.0%} "
        f"of {images} right, but {mirrored:.0%} of their mirror images. To flip all the same, "
        "name flip in --augment."
    )
    return False, replace(collection, notes=[*collection.notes, note])


def settle_folds(folder: Path, collection: Collection, folds: list[Fold]) -> None:
    """Refuse other folds than the job began with, and audit any relatives that they had to part."""
    file, dealt = folder / "design.json", {"fingerprint": fingerprint(folds, collection)}
    if not file.exists():
        write_json(file, dealt)
    elif read_json(file, dict)["fingerprint"] != dealt["fingerprint"]:
        raise FitgapError(
            f"The images, labels or groups have changed since {folder} was begun, and "
            "so would its folds. To start afresh, give a new --out."
        )
    sides = [(fold.train[1], fold.scored) for fold in folds]
    if warnings := straddling(collection, FOLDS, sides):
        audit = read_json(folder / "audit.json", Audit)
        write_json(
            folder / "audit.json", replace(audit, straddling=audit.straddling | {FOLDS: warnings})
        )


def check_finished_job(
    settings: TrainingJob,
    folder: Path,
    recipes: Sequence[Recipe],
    pool_dev: bool = False,
    has_dev: bool = True,
) -> None:
    """Keep a finished job's results from passing for those of other data. They need no data."""
    begun = read_json(folder / "provenance.json", Provenance)
    if is_earlier := begun.release != this_release():
        say(
            f"This job is from fitgap {begun.release}. CHANGELOG.md says which results should be "
            "run again.",
            style="yellow",
        )
    try:
        collection, splits, network = _read_inputs(settings, recipes, pool_dev, has_dev)
    except FitgapError as error:
        say(f"Its inputs could not be checked: {error}", style="yellow")
        return
    if is_earlier or _grouping_backbone(settings, recipes):
        splits = begun.saved_splits(collection, splits)
    if differences := begun.differences(take_provenance(collection, splits, network)):
        if not is_earlier:
            raise FitgapError(_have_changed(folder, begun, differences))
        say(_have_changed(folder, begun, differences), style="yellow")


def _read_inputs(
    settings: TrainingJob, recipes: Sequence[Recipe], pool_dev: bool, has_dev: bool
) -> tuple[Collection, Splits, Path | None]:
    with reported(ModelError):
        network = network_path(settings.network) if settings.network else None
    collection = load_collection(settings, usual_side(recipes))
    collection.check_trainable()
    splits = make_splits(collection, settings, pool_dev)
    return collection, splits if has_dev else splits.without_dev(), network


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
