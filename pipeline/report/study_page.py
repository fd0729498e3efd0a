"""A study's report.html, figures and CSV tables, drawn from the files in its folder."""

from dataclasses import astuple, fields
from pathlib import Path

from matplotlib.figure import Figure

from fitgap.data.audit import Audit
from fitgap.files import read_json, write_csv
from fitgap.report import figures as draw
from fitgap.report.advice import advice, headline, train_command
from fitgap.report.page import write_page
from fitgap.report.predictions import PICTURES, save_review
from fitgap.report.study import gap_table, runs_table, verdict_table
from fitgap.settings import CompareSettings
from fitgap.settings.options import as_options
from fitgap.study.arms import swept_values
from fitgap.study.findings import Study
from fitgap.training.result import Epoch

_COLOURS = {
    "baseline": "black",
    "helps": draw.GREEN,
    "hurts": draw.RED,
    "negligible": draw.BLUE,
    "unclear": draw.GREY,
}
_COLUMNS = (
    *("name", "verdict", "brier", "accuracy", "balanced_accuracy", "loss"),
    *("train_accuracy", "train_loss", "gap", "gap_loss", "kept_epoch"),
)


def write_study_page(folder: Path) -> None:
    """Write a study's page, figures and tables."""
    study = read_json(folder / "study.json", Study)
    settings = read_json(folder / "settings.json", CompareSettings)
    _save_tables(folder, study)
    curves = _curve_figures(study)
    figures = {
        "changes": _changes_figure(study),
        "gaps": _gaps_figure(study),
        **curves,
        **save_review(folder, study.review, study.classes),
    }
    if study.learning_curve:
        figures["learning-curve"] = _learning_figure(study)
    if settings.sweep:
        figures["sweep"] = _sweep_figure(study, settings.sweep)
    write_page(
        folder,
        "study.html",
        figures,
        study=study,
        curves=curves,
        audit=read_json(folder / "audit.json", Audit),
        headline=headline(study),
        advice=advice(study),
        command=train_command(study, settings),
        verdicts=verdict_table(study),
        gaps=gap_table(study),
        runs=runs_table(study),
        recipes=[(arm.name, as_options(arm.recipe)) for arm in study.arms],
        mistakes=study.review.mistakes[:PICTURES],
        augmented=any(arm.recipe.augment for arm in study.arms),
    )


def _save_tables(folder: Path, study: Study) -> None:
    changes = [(of, end) for of in ("brier", "accuracy") for end in ("value", "low", "high")]
    write_csv(
        folder / "arms.csv",
        (*_COLUMNS, *(f"{of}_change_{end}" for of, end in changes), "repeats"),
        [
            [getattr(arm, column) for column in _COLUMNS]
            + [arm.change and getattr(getattr(arm.change, of), end) for of, end in changes]
            + [arm.repeats or study.repeats]
            for arm in study.arms
        ],
    )
    write_csv(
        folder / "history.csv",
        ("arm", *(field.name for field in fields(Epoch))),
        [(arm.name, *astuple(epoch)) for arm in study.arms for epoch in arm.curve],
    )
    if study.learning_curve:
        write_csv(
            folder / "learning_curve.csv",
            ("arm", "fraction", "train_count", "train_accuracy", "accuracy", "low", "high"),
            [(*astuple(point)[:4], *astuple(point.accuracy)[:3]) for point in study.learning_curve],
        )


def _changes_figure(study: Study) -> Figure:
    rows = [
        (arm.name, change.value, (change.low, change.high), _COLOURS[arm.verdict])
        if (change := arm.change and arm.change.brier)
        else (arm.name, 0.0, (0.0, 0.0), _COLOURS[arm.verdict])
        for arm in study.arms
    ]
    figure = draw.interval_figure("Change in Brier score", "left of the line is better", rows)
    figure.axes[0].axvline(0, color="black", linewidth=1)
    return figure


def _gaps_figure(study: Study) -> Figure:
    rows = [
        (arm.name, 100 * arm.gap, (100 * low, 100 * high), _COLOURS[arm.verdict])
        for arm in study.arms
        for low, high in [arm.gap_interval]
    ]
    return draw.interval_figure("Gap", "train less held-out accuracy, points", rows)


def _curve_figures(study: Study) -> dict[str, Figure]:
    figures = {
        f"curves-{arm.name}": draw.curve_figure(
            arm.name, arm.curve, "loss", arm.kept_epoch, "held out"
        )
        for arm in study.arms
    }
    highest = max(figure.axes[0].get_ylim()[1] for figure in figures.values())
    for figure in figures.values():
        figure.axes[0].set_ylim(0, highest)
    return figures


def _sweep_figure(study: Study, sweep: str) -> Figure:
    name, value_of = sweep.partition("=")[0].strip(), swept_values(sweep)
    arms = sorted((a for a in study.arms if a.name in value_of), key=lambda a: value_of[a.name])
    values, reference = [value_of[arm.name] for arm in arms], study.arms[0]
    figure, axes = draw.new_figure(f"Accuracy against {name}", name, "accuracy")
    for label, measure, colour in (
        ("train", "train_accuracy", draw.BLUE),
        ("held out", "accuracy", draw.ORANGE),
    ):
        axes.plot(values, [getattr(arm, measure) for arm in arms], "o-", color=colour, label=label)
        axes.axhline(getattr(reference, measure), color=colour, linestyle=":")
    axes.plot([], [], color=draw.GREY, linestyle=":", label=reference.name)
    lows, highs = ([arm.accuracy_interval[end] for arm in arms] for end in (0, 1))
    axes.fill_between(values, lows, highs, color=draw.ORANGE, alpha=0.15, linewidth=0)
    if (positive := [value for value in values if value]) and positive[-1] >= 10 * positive[0]:
        axes.set_xscale("symlog", linthresh=positive[0])  # which has a place for zero
    draw.as_percent(axes)
    axes.legend(frameon=False, fontsize=9)
    return figure


def _learning_figure(study: Study) -> Figure:
    figure, axes = draw.new_figure("Would more data help?", "training images", "held-out accuracy")
    names = dict.fromkeys(point.arm for point in study.learning_curve)
    for name, colour in zip(names, (draw.GREY, draw.BLUE), strict=False):
        points = [point for point in study.learning_curve if point.arm == name]
        counts = [point.train_count for point in points]
        value, low, high, *_ = zip(*(astuple(point.accuracy) for point in points), strict=True)
        axes.plot(counts, value, "o-", color=colour, label=name)
        axes.fill_between(counts, low, high, color=colour, alpha=0.15, linewidth=0)
    draw.as_percent(axes)
    axes.legend(frameon=False, fontsize=9)
    return figure
