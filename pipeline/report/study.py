"""A study's tables, and their display in the terminal."""

import math
import shlex
from pathlib import Path

from fitgap.models.families import family_of
from fitgap.report.advice import advice, headline, quoted, train_command
from fitgap.report.console import TextTable, counted, say, show_fields, show_list, show_table
from fitgap.report.data import show_caveats
from fitgap.scoring.intervals import Estimate
from fitgap.settings import CompareSettings
from fitgap.settings.checks import option
from fitgap.study.design import Design
from fitgap.study.findings import Study
from fitgap.study.training import Training
from fitgap.training.result import Machine

_SUSPECTS_SHOWN = 5
_FAR_OVER = 1.5


def verdict_table(study: Study) -> TextTable:
    """Return each arm's verdict, with its changes from the reference."""
    return TextTable(
        ("arm", "verdict", "change in Brier", "in accuracy, points"),
        [
            (
                arm.name,
                "too weak" if arm.verdict == "unclear" and not arm.acted else arm.verdict,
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


def runs_table(study: Study) -> TextTable:
    """Return how often and how long each arm ran, and the strengths that its folds found."""
    is_searched = any(arm.strengths for arm in study.arms)
    return TextTable(
        ("arm", "repeats", "epoch kept", "strength found" if is_searched else ""),
        [
            (
                arm.name,
                str(arm.repeats or study.repeats),
                str(arm.kept_epoch),
                "\n".join(
                    f"{option(name)} {_span(found)}" for name, found in arm.strengths.items()
                ),
            )
            for arm in study.arms
        ],
    )


def show_plan(
    design: Design, settings: CompareSettings, machine: Machine, shrunk_to: str | None
) -> None:
    """Print how much a study will train, and warn if that may be far over its budget."""
    first, repeats = design.arms[0].recipe, counted(design.most_repeats, "repeat")
    plan = f"{len(design.arms)} arms, {design.fold_count} folds of {len(design.pool):,} images"
    plan += f", up to {repeats} on --budget {design.budget:g}" if design.budget else f", {repeats}"
    model = f"{family_of(first).name}, up to {counted(first.epochs or 0, 'epoch')} a run"
    if shrunk_to:
        model += f", on images shrunk to {shrunk_to} to fit the budget"
    show_fields([("Study", plan), ("Model", model), ("Device", str(machine))])
    certain = design.trainings(design.arms, range(design.fewest_repeats))
    work = sum(each.schedule.longest * design.epoch_work(each.recipe) for each in certain)
    if machine.device.startswith("CPU") and work > _FAR_OVER * settings.budget:
        say(
            f"On two cores this can take {counted(math.ceil(work), 'minute')}. It can be "
            "interrupted, and carries on. Quicker: fewer --arms, a smaller --size, or "
            "--model pretrained.",
            style="yellow",
        )


def show_round(trainings: list[Training], done: int) -> None:
    """Print what is trained next."""
    last = max(each.fold.repeat for each in trainings)
    runs = counted(len(trainings), "run")
    if last == trainings[0].fold.repeat > 0:
        runs += f" of {quoted(*dict.fromkeys(name for each in trainings for name in each.names))}"
    if done:
        runs += f", of which {done} are done already"
    show_fields([(f"Repeat {last + 1}" if last == trainings[0].fold.repeat else "Training", runs)])


def show_study(study: Study, settings: CompareSettings, folder: Path) -> None:
    """Print a study's tables, its advice, and the command that trains its best arm."""
    show_table(runs_table(study))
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


def _span(values: list[float]) -> str:
    low, high = min(values), max(values)
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def _interval(estimate: Estimate, scale: float, digits: int) -> str:
    value, low, high = (
        f"{scale * end:+z.{digits}f}" for end in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value} ({low} to {high})"
