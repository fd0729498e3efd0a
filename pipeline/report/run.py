"""One run in words and tables, and their display in the terminal."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np

from fitgap.errors import some
from fitgap.files import read_json
from fitgap.models.architecture import Architecture
from fitgap.models.values import Strengths
from fitgap.report.console import TextTable, say, show_fields, show_table
from fitgap.report.diagnosis import diagnose
from fitgap.scoring.intervals import Interval, accuracy_interval
from fitgap.scoring.metrics import Score
from fitgap.serving.export_record import ExportRecord
from fitgap.settings import DataSettings, Recipe, ReviewSettings, TrainSettings, TuneSettings
from fitgap.settings.checks import project
from fitgap.settings.options import as_options
from fitgap.settings.strengths import STRENGTHS
from fitgap.training.result import Machine, Result

SCORE_HEADER = ("", "images", "accuracy", "95% interval", "balanced", "majority", "loss")
ORIGINAL = "original"
CORRECTIONS_FLATTER = (
    f"Corrections that a model advised flatter it. Rows marked {ORIGINAL} have the labels as they "
    "came, and the dropped images too."
)
_CLASSES_SHOWN = 12
_POOR = 0.9  # a dev accuracy


def setup_fields(
    recipe: Recipe,
    architecture: Architecture,
    strengths: Strengths,
    machine: Machine,
    backbones: dict[str, str | None],
) -> list[tuple[str, str]]:
    """Describe the network, its regularisers and the device."""
    labels = {name: each.label for name, each in STRENGTHS.items()} | {
        "weight_decay": "weight decay"
    }
    parts = []
    for name, strength in strengths.items():
        if any(values := np.ravel(strength)):
            shown = values if len(set(values)) > 1 else values[:1]
            parts.append(f"{labels[name]} {'/'.join(f'{value:.3g}' for value in shown)}")
    parts += recipe.augment
    if recipe.test_flips:
        parts.append("test flips")
    if recipe.early_stop:
        parts.append("early stopping")
    commits = "".join(f", at commit {commit[:7]}" for commit in backbones.values() if commit)
    return [
        ("Model", architecture.describe() + commits),
        ("", ", ".join(parts) or "no regularisation"),
        ("Device", str(machine)),
    ]


def scores_with_intervals(result: Result) -> list[tuple[str, Score, Interval]]:
    """Return each score of a run, by its name in reports."""
    names = {"dev": result.dev_name, "test": "test"}
    scores = {"train": result.train, result.dev_name: result.dev, "test": result.test}
    scores |= {f"{names[role]}, {ORIGINAL}": s for role, s in result.uncorrected.items()}
    intervals = {name: accuracy_interval(s.accuracy, s.count) for name, s in scores.items() if s}
    if result.out_of_fold:
        intervals[result.dev_name] = result.out_of_fold.accuracy_interval
    return [(name, score, intervals[name]) for name, score in scores.items() if score]


def score_row(name: str, score: Score, interval: Interval | None = None) -> tuple[str, ...]:
    """Return one score as a row under `SCORE_HEADER`. The interval is by default Wilson's."""
    return (
        name,
        f"{score.count:,}",
        f"{score.accuracy:.1%}",
        "{:.1%} to {:.1%}".format(*interval or accuracy_interval(score.accuracy, score.count)),
        f"{score.balanced_accuracy:.1%}",
        f"{score.majority_accuracy:.1%}",
        f"{score.loss:.3f}",
    )


def score_table(result: Result) -> TextTable:
    """Return the score of each split, and the gap."""
    rows = [score_row(*each) for each in scores_with_intervals(result)]
    gap = ("gap", "", f"{result.gap.accuracy:+z.1%}", "", "", "", f"{result.gap.loss:+z.3f}")
    rows.insert(len(rows) - len(result.uncorrected), gap)
    return TextTable(SCORE_HEADER, rows)


def class_table(result: Result) -> TextTable:
    """Return the dev score of each class, or of the weakest if there are many."""
    classes = result.per_class["dev"]
    if trimmed := len(classes) > _CLASSES_SHOWN:
        classes = sorted(classes, key=lambda scored: scored.f1)[:_CLASSES_SHOWN]
    return TextTable(
        (
            f"{'weakest' if trimmed else 'class'}, {result.dev_name}",
            "images",
            "precision",
            "recall",
            "F1",
        ),
        [
            (c.name, f"{c.count:,}", f"{c.precision:.1%}", f"{c.recall:.1%}", f"{c.f1:.1%}")
            for c in classes
        ],
    )


def describe_stop(result: Result, recipe: Recipe) -> str:
    """Say which epoch was kept, and what that means for the scores."""
    if result.out_of_fold:
        return (
            f"The model is fitted on all {result.train.count:,} images. Out of fold, each was "
            f"scored by one of {result.out_of_fold.folds} models that never saw it or its "
            "relatives, and it had no say in that model's backbone, lambda or temperature."
        )
    kept = f"Kept epoch {result.best_epoch} of {result.epochs_run} ({result.seconds:.0f} s)."
    if recipe.early_stop:
        kept += " Dev chose it, so the dev score is a little optimistic."
    if result.temperature != 1:
        kept += f" Probabilities are calibrated on dev, at temperature {result.temperature:.2f}."
    if any(result.strengths["l1"]):
        kept += f" L1 left {result.zero_weight_share:.1%} of the weights at exactly zero."
    return kept


def headline(result: Result) -> str:
    """Give a run's held-out scores in one sentence."""
    if not result.out_of_fold:
        test = f" and {result.test.accuracy:.1%} of test" if result.test else ""
        gap = f"The gap from train to dev is {100 * result.gap.accuracy:z.1f} points."
        return f"It is right on {result.dev.accuracy:.1%} of dev{test}. {gap}"
    low, high = result.out_of_fold.accuracy_interval
    test = f", and {result.test.accuracy:.1%} on test" if result.test else ""
    return f"{result.dev.accuracy:.1%} cross-validated ({low:.1%} to {high:.1%}){test}."


def show_result(result: Result, recipe: Recipe) -> None:
    """Print a run's scores, and what they suggest."""
    show_table(score_table(result))
    show_table(class_table(result))
    say()
    if result.out_of_fold:
        say(headline(result), style="bold")
    say(describe_stop(result, recipe))
    if result.uncorrected:
        say(CORRECTIONS_FLATTER, style="yellow")
    for finding in diagnose(result, recipe):
        say(finding, style="bold")


def describe_export(folder: Path) -> str:
    """Return where a run's SavedModel is, and what it was checked on."""
    if not (file := folder / ExportRecord.FILE).exists():
        return f"{folder / 'saved_model'} (its encoded signature was not checked on files)"
    record = read_json(file, ExportRecord)
    checked = f" on {record.own_files} of your files" if record.own_files else ""
    refused = f"; its encoded signature refuses {some(record.refused, 3)}" if record.refused else ""
    return f"{folder / 'saved_model'} (checked{checked}{refused})"


def show_files(folder: Path) -> None:
    """Print where a run's report, curves and export are."""
    exported = (folder / "saved_model").exists()
    export = f"on a machine with TensorFlow: fitgap export {shlex.quote(str(folder))}"
    say()
    show_fields(
        [
            ("Run", str(folder)),
            ("Report", str(folder / "report.html")),
            ("Curves", f"tensorboard --logdir {shlex.quote(str(folder / 'tensorboard'))}"),
            ("Export", describe_export(folder) if exported else export),
        ]
    )


def show_way_to_the_best(result: Result, settings: TrainSettings) -> None:
    """After a poor run from scratch on the user's images, print the command that does better."""
    is_from_scratch = settings.model != "pretrained" and not settings.network
    if settings.data and is_from_scratch and result.dev.balanced_accuracy < _POOR:
        say("\nOn photos, a pretrained backbone is usually far more accurate. This fits one:")
        say(f"  fitgap tune {as_options(replace(project(settings, DataSettings), size=None))}")


def show_way_to_review(result: Result, settings: TuneSettings) -> None:
    """After mistakes on the user's images, print the command that checks their labels."""
    if settings.data and result.review.mistakes and result.has_learnt:
        say("\nSome of its mistakes may be the labels'. This finds and mends those:")
        say(f"  fitgap review {as_options(replace(project(settings, ReviewSettings), out=None))}")
