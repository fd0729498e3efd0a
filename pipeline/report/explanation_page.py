"""An explanation's report.html, figures and CSV tables, drawn from the files in its folder."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fitgap.data.collection import Collection
from fitgap.explain.explanation import (
    LINEAR_RANGE,
    Curvature,
    Explanation,
    PathPoint,
    RunLayers,
)
from fitgap.files import read_json, write_csv
from fitgap.report.explanation import findings, layer_table
from fitgap.report.figures import BLUE, GREY, ORANGE, as_percent, log_y, new_figure
from fitgap.report.page import figure_path, write_page
from fitgap.report.predictions import save_gallery, save_records
from fitgap.scoring.review import Prediction

_COLUMNS = ("name", "count", "zeros", "norm", "dense_bytes", "sparse_bytes", "linear_share")


def save_explanation_pictures(
    folder: Path, explanation: Explanation, collection: Collection, kernels: dict[str, np.ndarray]
) -> None:
    """Save the pictures that need the images or the weights."""
    if explanation.dropout:
        save_gallery(folder, "unsure", collection, explanation.dropout.least_sure)
    if kernels:
        figure = Figure((8, 2.4), layout="constrained")
        for axes, (caption, kernel) in zip(
            figure.subplots(1, len(kernels)), kernels.items(), strict=True
        ):
            sizes = np.abs(kernel).reshape(*collection.images.shape[1:3], -1).max(axis=2)
            lowest = -sizes.max() / 2  # so that the faintest survivor still shows
            axes.imshow(np.ma.masked_equal(sizes, 0), cmap="Blues", vmin=lowest)
            axes.set(xticks=[], yticks=[], title=f"{caption}\n{np.count_nonzero(sizes):,} pixels")
        figure.savefig(figure_path(folder, "surviving-pixels"), dpi=150)


def write_explanation_page(folder: Path) -> None:
    explanation = read_json(folder / "explain.json", Explanation)
    runs, curvature = explanation.runs, explanation.curvature
    rows = [(r.run, *(getattr(layer, c) for c in _COLUMNS)) for r in runs for layer in r.layers]
    write_csv(folder / "layers.csv", ("run", *_COLUMNS), rows)
    spectrum = zip(curvature.eigenvalues, curvature.shrinkage, strict=True)
    write_csv(folder / "spectrum.csv", ("eigenvalue", "shrinkage"), spectrum)

    weights, sums = _histograms(runs, "weights"), _histograms(runs, "preactivations")
    figures = {**_curvature_figures(curvature), **weights, **sums}
    if explanation.l1_path:
        save_records(folder / "l1_path.csv", PathPoint, explanation.l1_path)
        figures |= _path_figures(explanation.l1_path)
    if explanation.dropout:
        save_records(folder / "least_sure.csv", Prediction, explanation.dropout.least_sure)
    write_page(
        folder,
        "explanation.html",
        figures,
        explanation=explanation,
        findings=findings(explanation),
        tables=[(run.run, layer_table(run)) for run in runs],
        weights=weights,
        sums=sums,
    )


def _curvature_figures(curvature: Curvature) -> dict[str, Figure]:
    if not curvature.eigenvalues:
        return {}
    numbers = range(1, len(curvature.eigenvalues) + 1)
    spectrum, axes = new_figure("Leading curvatures", "direction", "eigenvalue h")
    axes.plot(numbers, curvature.eigenvalues, "o-", color=BLUE)
    log_y(axes)
    axes.set_xticks(numbers[::3])
    if not curvature.alpha:
        return {"spectrum": spectrum}
    axes.axhline(curvature.alpha, color=ORANGE, linestyle="--", label="alpha")
    axes.legend(frameon=False, fontsize=9)
    shrinkage, axes = new_figure("What each direction keeps", "direction", "h / (h + alpha)")
    axes.bar(numbers, curvature.shrinkage, color=BLUE)
    axes.set(ylim=(0, 1), xticks=numbers[::3])
    as_percent(axes)
    return {"spectrum": spectrum, "shrinkage": shrinkage}


def _path_figures(path: list[PathPoint]) -> dict[str, Figure]:
    lambdas = [point.textbook_lambda for point in path]
    size, axes = new_figure("Weights that survive L1", "lambda", "non-zero weights")
    axes.semilogx(lambdas, [point.nonzero for point in path], "o-", color=BLUE)
    accuracy, axes = new_figure("Accuracy along the path", "lambda", "accuracy")
    axes.semilogx(lambdas, [point.train_accuracy for point in path], color=BLUE, label="train")
    axes.semilogx(lambdas, [point.dev_accuracy for point in path], color=ORANGE, label="dev")
    as_percent(axes)
    axes.legend(frameon=False, fontsize=9)
    return {"path-size": size, "path-accuracy": accuracy}


def _histograms(runs: list[RunLayers], kind: str) -> dict[str, Figure]:
    """One figure a layer, with both runs overlaid. `kind` is "weights" or "preactivations"."""
    figures: dict[str, Figure] = {}
    for run, colour, label in zip(runs, (BLUE, ORANGE), ("this run", "the other"), strict=False):
        for layer in (layer for layer in run.layers if getattr(layer, kind)):
            if (name := f"{kind}-{layer.name}") not in figures:
                figures[name], axes = new_figure(layer.name, kind, "density", height=2.6)
                if kind == "weights":
                    log_y(axes)
                else:
                    axes.axvspan(-LINEAR_RANGE, LINEAR_RANGE, color=GREY, alpha=0.15, linewidth=0)
            histogram, axes = getattr(layer, kind), figures[name].axes[0]
            density = np.divide(histogram.shares, np.diff(histogram.edges))
            axes.stairs(density, histogram.edges, color=colour, label=label, linewidth=1.5)
            if len(runs) > 1:
                axes.legend(frameon=False, fontsize=9)
    return figures
