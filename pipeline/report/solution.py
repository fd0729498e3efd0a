"""A solved head in words, tables and figures."""

from pathlib import Path

from matplotlib.figure import Figure

from fitgap.models.hub import BACKBONES
from fitgap.report import figures as draw
from fitgap.report.console import TextTable, say, show_table
from fitgap.report.predictions import save_records
from fitgap.study.tuning.solution import CurvePoint, PathPoint, Solution

_SHORT_NAMES = {full: short for short, full in BACKBONES.items()}


def describe_solution(solution: Solution) -> list[str]:
    """Say what was chosen, and what more images may bring."""
    chosen = next(point for point in solution.path if point.strength == solution.strength)
    how = "Cross-validation chose" if len(solution.path) > 1 else "You chose"
    sentences = [
        f"{how} lambda {chosen.strength:g}, an L2 factor of {solution.factor:.3g}, which leaves "
        f"{chosen.effective_parameters:,.0f} effective parameters."
    ]
    if len(solution.attempts) > 1:
        sentences.append("Later features are chosen only if they gain two standard errors.")
    if len(solution.learning_curve) > 1:
        half, whole = solution.learning_curve[-2:]
        sentences.append(
            f"At that lambda and before calibration, {half.train_count:,} training images give "
            f"{half.accuracy:.1%} on new ones, and {whole.train_count:,} give {whole.accuracy:.1%}."
        )
    return sentences


def attempt_table(solution: Solution) -> TextTable:
    """Return what became of each set of features."""
    return TextTable(
        ("backbone", "test flips", "search Brier", ""),
        [
            (
                _SHORT_NAMES.get(each.backbone, each.backbone),
                "yes" if each.test_flips else "no",
                "" if each.brier is None else f"{each.brier:.4f}",
                each.state,
            )
            for each in solution.attempts
        ],
    )


def show_solution(solution: Solution) -> None:
    """Print what was tried, and what was chosen."""
    if len(solution.attempts) > 1:
        show_table(attempt_table(solution))
    say()
    say(" ".join(describe_solution(solution)))


def save_solution(folder: Path, solution: Solution) -> dict[str, Figure]:
    """Write the tables of the path and of the learning curve, and return their figures."""
    path = solution.path
    save_records(folder / "path.csv", PathPoint, path)
    save_records(folder / "learning_curve.csv", CurvePoint, solution.learning_curve)
    curve = {"learning-curve": _learning_figure(solution.learning_curve)}
    if len(path) == 1:
        return curve
    accuracy = {"train": [p.train_accuracy for p in path], "held out": [p.accuracy for p in path]}
    error = {"train": [p.train_error for p in path], "held out": [p.error for p in path]}
    gap = {"": [100 * (p.train_accuracy - p.accuracy) for p in path]}
    parameters = {"": [p.effective_parameters for p in path]}
    figures = {
        "path-accuracy": _path_figure("Accuracy", "accuracy", accuracy, solution),
        "path-error": _path_figure("Squared error, without the penalty", "error", error, solution),
        "path-gap": _path_figure("Gap", "points of accuracy", gap, solution),
        "path-parameters": _path_figure("Effective parameters", "number", parameters, solution),
    }
    draw.as_percent(figures["path-accuracy"].axes[0])
    return figures | curve


def _path_figure(title: str, y: str, lines: dict[str, list[float]], solution: Solution) -> Figure:
    figure, axes = draw.new_figure(title, "lambda", y, height=2.8)
    strengths = [point.strength for point in solution.path]
    for (label, values), colour in zip(lines.items(), (draw.BLUE, draw.ORANGE), strict=False):
        axes.plot(strengths, values, ".-", color=colour, label=label)
    chosen = solution.strength
    axes.axvline(chosen, color=draw.GREY, linestyle="--", label=f"chosen: {chosen:g}")
    draw.log_x(axes)
    axes.legend(frameon=False, fontsize=9)
    return figure


def _learning_figure(points: list[CurvePoint]) -> Figure:
    figure, axes = draw.new_figure("Would more images help?", "training images", "accuracy", 2.8)
    counts = [point.train_count for point in points]
    axes.plot(counts, [p.train_accuracy for p in points], "o-", color=draw.BLUE, label="train")
    axes.plot(counts, [p.accuracy for p in points], "o-", color=draw.ORANGE, label="held out")
    axes.set_xlim(left=0)
    draw.as_percent(axes)
    axes.legend(frameon=False, fontsize=9)
    return figure
