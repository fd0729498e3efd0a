"""The look of every figure, and the figures that runs and studies share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from fitgap.scoring.review import ConfidenceBin, Coverage
from fitgap.training.result import Epoch

BLUE, ORANGE, GREEN, RED, GREY = "#2563a8", "#d9711a", "#1a7f4b", "#b3362b", "#6b7280"
_MOST_NAMES = 25


def new_figure(title: str, x: str = "", y: str = "", height: float = 3.1) -> tuple[Figure, Axes]:
    """Start a figure that is narrow enough to stay legible on a phone."""
    figure = Figure((4.6, height), layout="constrained")
    axes = figure.subplots()
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold", parse_math=False)
    axes.set(xlabel=x, ylabel=y, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e5e7eb")
    return figure, axes


def as_percent(axes: Axes) -> None:
    axes.yaxis.set_major_formatter(_percent)


def log_x(axes: Axes) -> None:
    """With plain numbers, since typesetting powers of ten takes a second."""
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(base=100))
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.minorticks_off()


def log_y(axes: Axes) -> None:
    """With plain numbers too."""
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def _percent(share: float, position: float) -> str:
    """With decimals only where the ticks have them."""
    return f"{round(100 * share, 3):zg}%"


def curve_figure(
    title: str, history: Sequence[Epoch], measure: str, kept_epoch: int, dev_name: str = "dev"
) -> Figure:
    """Draw the train and dev curves of `measure`, which is "accuracy" or "loss"."""
    figure, axes = new_figure(title, "epoch", measure, height=2.8)
    numbers = [epoch.number for epoch in history]
    marker = "." if len(history) < 15 else ""
    for split, label, colour in (("train", "train", BLUE), ("dev", dev_name, ORANGE)):
        values = [getattr(epoch, f"{split}_{measure}") for epoch in history]
        axes.plot(numbers, values, color=colour, label=label, marker=marker)
    axes.axvline(kept_epoch, color=GREY, linestyle="--", label=f"kept: epoch {kept_epoch}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if measure == "accuracy":
        as_percent(axes)
    else:
        axes.set_ylim(bottom=0)
    axes.legend(frameon=False, fontsize=9)
    return figure


def confusion_figure(confusion: list[list[int]], classes: Sequence[str]) -> Figure:
    figure, axes = new_figure("Confusion", "predicted", "true class", height=3.6)
    counts = np.array(confusion)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.grid(False)
    if len(classes) <= _MOST_NAMES:
        names = [name if len(name) <= 16 else f"{name[:15]}…" for name in classes]
        style: dict[str, Any] = {"parse_math": False, "fontsize": 9 if len(classes) <= 10 else 6}
        axes.set_xticks(range(len(names)), names, rotation=90 if len(names) > 3 else 0, **style)
        axes.set_yticks(range(len(names)), names, **style)
    if len(classes) <= 10:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            size = 11 if len(classes) <= 4 else 6
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=size)
    return figure


def calibration_figure(bins: Sequence[ConfidenceBin]) -> Figure:
    figure, axes = new_figure("Calibration", "confidence", "accuracy", height=3.6)
    confidence, accuracy = [b.confidence for b in bins], [b.accuracy for b in bins]
    lowest = min(*confidence, *accuracy, 0.5)
    axes.plot([lowest, 1], [lowest, 1], color=GREY, linestyle="--", label="as sure as it is right")
    axes.plot(confidence, accuracy, "o-", color=BLUE, label="this network")
    as_percent(axes)
    axes.xaxis.set_major_formatter(_percent)
    axes.legend(frameon=False, fontsize=9)
    return figure


def coverage_figure(points: Sequence[Coverage]) -> Figure:
    figure, axes = new_figure("Accuracy against the share answered", "answered", "accuracy")
    axes.plot([p.share for p in points], [p.accuracy for p in points], "o-", color=BLUE, ms=4)
    as_percent(axes)
    axes.xaxis.set_major_formatter(_percent)
    return figure


def interval_figure(
    title: str, x: str, rows: Sequence[tuple[str, float, tuple[float, float], str]]
) -> Figure:
    """Draw a dot and a bar for each (name, value, interval, colour)."""
    figure, axes = new_figure(title, x, height=1.2 + 0.3 * len(rows))
    for position, (_, value, interval, colour) in enumerate(rows):
        axes.plot(interval, [position] * 2, color=colour, linewidth=2.5, solid_capstyle="round")
        axes.plot(value, position, "o", color=colour, markersize=7)
    axes.set_yticks(range(len(rows)), [row[0] for row in rows], parse_math=False)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.grid(False, axis="y")
    return figure
