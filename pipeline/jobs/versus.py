"""`versus`: whether a new run beats an old one, on images that neither has seen."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from fitgap.data import corrections
from fitgap.data.collection import Collection, load_collection
from fitgap.data.naming import class_key
from fitgap.data.sources.loose import like_training
from fitgap.errors import FitgapError, some
from fitgap.files import write_json
from fitgap.jobs.folder import claim_folder, dated
from fitgap.jobs.held_out_answers import model_answers, out_of_fold_answers
from fitgap.jobs.saved_run import SavedRun
from fitgap.jobs.unseen import find_exposure
from fitgap.report.versus import show_versus, write_versus_page
from fitgap.scoring.versus import ChangedAnswer, PairedChange, Versus, paired_change
from fitgap.settings import DataSettings, VersusSettings
from fitgap.settings.checks import project
from fitgap.training.features import cached_backbone

Naming = Callable[[Iterable[str]], np.ndarray]


def versus(settings: VersusSettings) -> Versus:
    """Compare the runs, and write and show what was found."""
    old, new = runs = SavedRun.open(settings.old), SavedRun.open(settings.new)
    named = _common_naming(old, new)
    old_classes, new_classes = (set(named(run.result.classes)) for run in runs)
    if not (shared := old_classes & new_classes):
        raise FitgapError(f"{old.folder} and {new.folder} have no class in common.")
    with claim_folder(settings, dated("versus")) as folder:
        reading = _reading(settings, old, new)
        collection = load_collection(reading)
        labels = named(collection.classes)[collection.labels]
        earlier = named(_earlier_labels(old, collection))
        if not np.isin(labels, [*shared]).any():
            raise FitgapError(
                f"No image in {collection.name} is of a class that both runs know: "
                f"{some(sorted(shared))}."
            )
        exposure = find_exposure(collection, reading, runs)
        answers = [out_of_fold_answers(run, collection) for run in runs]
        is_from_folds = [each != "" for each in answers]
        is_known = np.isin(labels, [*old_classes, *new_classes])
        is_fair = is_known & _is_first_copy(collection)
        for from_folds, is_seen in zip(is_from_folds, exposure.is_seen, strict=True):
            is_fair &= from_folds | ~is_seen
        for run, own in zip(runs, answers, strict=True):
            if len(wanted := np.flatnonzero(is_fair & (own == ""))):
                own[wanted] = model_answers(run, collection, reading, wanted)
            is_fair &= own != ""
        was, now = map(named, answers)

        def change(among: np.ndarray, truth: np.ndarray = labels) -> PairedChange:
            rights = ((each == truth)[among] for each in (was, now))
            return paired_change(next(rights), next(rights), exposure.groups[among])

        def changed(right: np.ndarray, wrong: np.ndarray) -> list[ChangedAnswer]:
            found = np.flatnonzero(counted & (right == labels) & (wrong != labels))
            return [ChangedAnswer(collection.paths[n], labels[n], was[n], now[n]) for n in found]

        scored = is_fair & collection.is_kept
        if not (counted := scored & np.isin(labels, [*shared])).any():
            raise FitgapError(
                f"Every image in {collection.name} that could be scored, or a relative of it, was "
                "trained on or watched by one of the runs. Give new labelled images with --data."
            )
        as_they_were = is_fair & np.isin(earlier, [*shared])
        is_corrected = (is_fair & ((earlier != labels) | ~collection.is_kept)).any()
        overall = change(counted)
        found = Versus(
            old=str(old.folder),
            new=str(new.folder),
            data=collection.name,
            verdict=overall.verdict,
            overall=overall,
            by_class={
                name: change(scored & (labels == name)) for name in sorted({*labels[scored]})
            },
            only_old=sorted(old_classes - shared),
            only_new=sorted(new_classes - shared),
            with_earlier_labels=change(as_they_were, earlier)
            if is_corrected and as_they_were.any()
            else None,
            out_of_fold={
                name: int((counted & each).sum())
                for name, each in zip(("old", "new"), is_from_folds, strict=True)
            },
            mended=changed(now, was),
            broken=changed(was, now),
            notes=[*_left_out(collection, labels, is_known, is_fair), *exposure.notes],
        )
        write_json(folder / Versus.FILE, found)
        write_versus_page(folder, found, collection)
    show_versus(found, folder)
    return found


def _reading(settings: VersusSettings, old: SavedRun, new: SavedRun) -> DataSettings:
    """The images are read at a backbone's size, if there is one, as its features are cached."""
    sized = next((run for run in (new, old) if cached_backbone(run.settings)), new)
    size, own = sized.settings_for().size, project(new.settings, DataSettings)
    if settings.data:
        own = like_training(settings.data, own)
    elif own.corrections:  # the user's own file may have grown since
        own = replace(own, corrections=new.folder / corrections.FILE)
    chosen = settings.corrections or own.corrections
    return replace(
        own,
        size=size,
        max_crop=sized.settings.max_crop,
        corrections=chosen,
        positive=None,
        groups=new.settings.groups,
    )


def _common_naming(old: SavedRun, new: SavedRun) -> Naming:
    """Return a function that gives class names one spelling, and folds them for `--positive`."""
    positives = {class_key(r.result.classes[-1]) for r in (old, new) if r.settings.positive}
    if len(positives) > 1:
        raise FitgapError(f"The runs look for different classes: {some(sorted(positives))}.")
    spelling = {class_key(name): name for run in (old, new) for name in run.result.classes}

    def name(given: str) -> str:
        if not (positives and given) or class_key(given) in positives:
            return spelling.get(class_key(given), given)
        return f"non-{spelling[min(positives)]}"

    return lambda names: np.array([*map(cache(name), names)], object)


def _earlier_labels(old: SavedRun, collection: Collection) -> list[str]:
    """As the old run had them, or else as they were before any corrections."""
    labels = {digest: label for digest, label, _ in old.provenance.images.values()}
    pairs = zip(collection.digests, collection.original_labels, strict=True)
    return [labels.get(digest, collection.classes[label]) for digest, label in pairs]


def _is_first_copy(collection: Collection) -> np.ndarray:
    """A file that is there twice counts once."""
    firsts = np.unique(collection.digests, return_index=True)[1]
    return np.isin(np.arange(len(collection.digests)), firsts)


def _left_out(
    collection: Collection, labels: np.ndarray, is_known: np.ndarray, is_fair: np.ndarray
) -> Iterator[str]:
    if seen := int((is_known & ~is_fair).sum()):
        yield (
            f"Left out {seen:,} of the {len(labels):,} images: repeats, and those that a run "
            "trained on or watched, with their relatives."
        )
    if unknown := sorted({*labels[~is_known]}):
        yield f"Left out {(~is_known).sum():,} of classes that neither run knows: {some(unknown)}."
    if skipped := collection.skipped:
        yield f"Skipped {len(skipped):,} that cannot be read: {some((s.path for s in skipped), 3)}."
