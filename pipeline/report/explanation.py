"""An explanation in words and tables, and their display in the terminal."""

from pathlib import Path

from rich.filesize import decimal

from fitgap.explain.explanation import LINEAR_RANGE, PATH_CLASSES, Explanation, RunLayers
from fitgap.report.console import TextTable, say, show_fields, show_table


def findings(explanation: Explanation) -> list[tuple[str, str]]:
    """Return a paragraph on each regulariser, with its topic."""
    paragraphs = {
        "L2": _l2(explanation),
        "L1": _l1(explanation),
        "Linearity": " ".join(map(_linearity, explanation.runs)).strip(),
        "Dropout": _dropout(explanation),
    }
    return [(topic, text) for topic, text in paragraphs.items() if text]


def layer_table(run: RunLayers) -> TextTable:
    return TextTable(
        ("layer", "weights", "exactly zero", "norm", "dense", "sparse", "linear"),
        [
            (
                layer.name,
                f"{layer.count:,}",
                f"{layer.zeros / layer.count:.1%}",
                f"{layer.norm:.3g}",
                decimal(layer.dense_bytes),
                decimal(layer.sparse_bytes),
                "" if layer.linear_share is None else f"{layer.linear_share:.0%}",
            )
            for layer in run.layers
        ],
    )


def show_explanation(explanation: Explanation, folder: Path) -> None:
    for run in explanation.runs:
        show_fields([("Run", run.run)])
        show_table(layer_table(run))
        say()
    show_fields([*findings(explanation), ("Report", str(folder / "report.html"))])


def _l2(explanation: Explanation) -> str:
    curvature, weights = explanation.curvature, sum(x.count for x in explanation.runs[0].layers)
    if not curvature.eigenvalues:
        return "The loss is flat here: the network's answers no longer depend on its weights."
    if curvature.effective_parameters is None:
        return f"Off, so nothing shrinks. Sharpest curvature: {curvature.eigenvalues[0]:.3g}."
    return (
        f"Of {weights:,} weights, about {curvature.effective_parameters:.1f} "
        f"(± {curvature.standard_error:.1f}) are effective, on {curvature.count:,} images. "
        f"With alpha {curvature.alpha:.3g}, the sharpest direction keeps "
        f"{curvature.shrinkage[0]:.1%} of its size, and number {len(curvature.shrinkage)} keeps "
        f"{curvature.shrinkage[-1]:.1%}."
    )


def _l1(explanation: Explanation) -> str:
    layers = explanation.runs[0].layers
    count, zeros, dense, sparse = (
        sum(getattr(layer, name) for layer in layers)
        for name in ("count", "zeros", "dense_bytes", "sparse_bytes")
    )
    text = (
        f"{zeros / count:.1%} of the weights are exactly zero. The kernels take {decimal(dense)} "
        f"stored dense, and {decimal(sparse)} stored sparse."
    )
    if explanation.l1_path:
        text += f" A lambda of {explanation.l1_path[0].textbook_lambda:.3g} would zero them all."
        if explanation.class_count > PATH_CLASSES:
            text += f" That, and the path, are for the {PATH_CLASSES} commonest classes alone."
    return text


def _linearity(run: RunLayers) -> str:
    shares = [layer.linear_share for layer in run.layers if layer.linear_share is not None]
    if not shares:
        return ""
    meaning = "is" if run.activation == "tanh" else "(not used here) would be"
    return (
        f"In {run.run}, {sum(shares) / len(shares):.0%} of an average layer's pre-activations lie "
        f"within ±{LINEAR_RANGE}, where tanh {meaning} nearly linear."
    )


def _dropout(explanation: Explanation) -> str:
    if (check := explanation.dropout) is None:
        return ""
    return (
        f"On {check.count:,} dev images the scaled network scores {check.scaled_accuracy:.1%} "
        f"(loss {check.scaled_loss:.3f}), and the average over {check.masks} random masks "
        f"{check.averaged_accuracy:.1%} ({check.averaged_loss:.3f}). They agree on "
        f"{check.agreement:.1%} of the labels."
    )
