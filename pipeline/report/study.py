"""A study's tables, and their display in the terminal."""

import shlex
from pathlib import Path

from fitgap.models.families import family_of
from fitgap.report.advice import advice, headline, train_command
from fitgap.report.console import TextTable, counted, say, show_fields, show_list, show_table
from fitgap.report.data import show_caveats
from fitgap.scoring.intervals import Estimate
from fitgap.settings import CompareSettings
from fitgap.study.design import Design
from fitgap.study.findings import Study
from fitgap.training.result import Machine

_SUSPECTS_SHOWN = 5
_LONG = 5e9  # pixels to train on: about a quarter of an hour for cnn, on two cores


def verdict_table(study: Study) -> TextTable:
    """Return each arm's verdict, with its changes from the reference."""
    return TextTable(
        ("arm", "verdict", "change in Brier", "in accuracy, points"),
        [
            (
                arm.name,
                arm.verdict,
                _interval(arm.change.brier, 1, 4) if arm.change else "",
                _interval(arm.change.accuracy, 100, 1) if arm.change else "",
            )
            for arm in study.arms
        ]
        + [(name, "diverged", "", "") for name in study.diverged],
    )


def gap_table(study: Study) -> TextTable:
    """Return each arm's train and held-out scores, and the gap between them."""
    return TextTable(
        ("arm", "train", "held out", "balanced", "gap", "train loss", "loss", "Brier"),
        [
            (
                arm.name,
                *(f"{a:.1%}" for a in (arm.train_accuracy, arm.accuracy, arm.balanced_accuracy)),
                f"{arm.gap:+z.1%}",
                f"{arm.train_loss:.3f}",
                f"{arm.loss:.3f}",
                f"{arm.brier:.4f}",
            )
            for arm in study.arms
        ],
    )


def show_plan(design: Design, machine: Machine, pixels_per_image: int, done: int) -> None:
    """Print how much a study will train, and warn if that will take long."""
    last, first = design.folds[-1], design.arms[0].recipe
    family = family_of(first)
    plan = (
        f"{len(design.arms)} arms, {last.number + 1} folds of {len(design.pool):,} images, "
        f"{counted(last.repeat + 1, 'repeat')}: {len(design.tasks())} runs"
    )
    show_fields(
        [
            ("Study", f"{plan}, of which {done} are done already" if done else plan),
            (
                "Model",
                f"{family.name}, up to {counted(first.epochs or 0, 'epoch')} a run",
            ),
            ("Device", str(machine)),
        ]
    )
    shown = (len(design.tasks()) - done) * (first.epochs or 0) * design.train_count
    if family.is_heavy and machine.device.startswith("CPU") and shown * pixels_per_image > _LONG:
        say(
            "This is a long study for a CPU. It can be interrupted, and carries on. Quicker: "
            "--repeats 1, fewer --arms, a smaller --size, or --model pretrained.",
            style="yellow",
        )


def show_study(study: Study, settings: CompareSettings, folder: Path) -> None:
    """Print a study's tables, its advice, and the command that trains its best arm."""
    show_table(gap_table(study))
    show_table(verdict_table(study))
    say()
    say(headline(study), style="bold")
    say(f"  {train_command(study, settings)}\n")
    show_fields(advice(study))
    show_caveats(folder, folds_only=True)
    if study.can_doubt_labels:
        suspects = [
            f"{image.path}: labelled {image.label}, looks like {image.predicted} "
            f"({image.confidence:.0%})"
            for image in study.review.mistakes[:_SUSPECTS_SHOWN]
        ]
        show_list("Most likely mislabelled (more in mistakes.csv):", suspects, "mistakes.csv")
    say()
    curves = f"tensorboard --logdir {shlex.quote(str(folder / 'tensorboard'))}"
    show_fields([("Report", str(folder / "report.html")), ("Curves", curves)])


def _interval(estimate: Estimate, scale: float, digits: int) -> str:
    value, low, high = (
        f"{scale * end:+z.{digits}f}" for end in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value} ({low} to {high})"
