"""Says in plain words whether a run suffers from bias, variance, both or neither."""

from collections.abc import Iterator

from fitgap.errors import some
from fitgap.models.hub import BACKBONES, full_name
from fitgap.scoring.intervals import accuracy_interval
from fitgap.settings import Recipe
from fitgap.training.features import cached_backbone
from fitgap.training.result import Result

# Rules of thumb for a task that people do almost without error.
BIAS_ERROR = 0.10
VARIANCE_GAP = 0.05
RARE_CLASS_GAP = 0.10  # between accuracy and balanced accuracy
_FEW_IMAGES = 5


def diagnose(result: Result, recipe: Recipe) -> list[str]:
    """Return a sentence or two for each problem that a run shows, with what to try."""
    if result.out_of_fold:  # its lambda is the best already, whatever gap that leaves
        return [*_limits_of_a_solved_head(result)]
    train, dev = result.train, result.dev
    # Balanced too, so that always naming the commonest class does not pass for a fit.
    train_error = 1 - min(train.accuracy, train.balanced_accuracy)
    findings = []
    if train_error > BIAS_ERROR:
        measure, accuracy = "accuracy", train.accuracy
        if accuracy >= 1 - BIAS_ERROR:
            measure, accuracy = "balanced accuracy", train.balanced_accuracy
        findings.append(
            f"High bias: {measure} is only {accuracy:.0%} on the training images "
            f"themselves. Try {_against_bias(result, recipe)}."
        )
    if result.gap.accuracy > VARIANCE_GAP:
        sure = accuracy_interval(dev.accuracy, dev.count)[1] < train.accuracy
        doubt = "" if sure else f", though {dev.count:,} dev images are too few to be sure"
        findings.append(
            f"High variance: dev is {100 * result.gap.accuracy:.0f} points behind train{doubt}. "
            f"Try {_against_variance(result, recipe)}."
        )
    return findings or [
        "Neither bias nor variance stands out: the network fits its training images, and dev is "
        f"within {100 * VARIANCE_GAP:.0f} points of that."
    ]


def _limits_of_a_solved_head(result: Result) -> Iterator[str]:
    dev, classes = result.dev, [each for each in result.per_class["dev"] if each.count]
    if not result.has_learnt:
        yield (
            f"That is not clearly better than always naming the commonest class "
            f"({dev.majority_accuracy:.0%}). Check the labels, or collect more unrelated images."
        )
    elif dev.balanced_accuracy < dev.accuracy - RARE_CLASS_GAP:
        weak = (each.name for each in sorted(classes, key=lambda c: c.recall) if each.recall < 0.5)
        named = f" It misses most images of {names}." if (names := some(weak, 5)) else ""
        yield f"With every class counted equally, it is only {dev.balanced_accuracy:.0%}.{named}"
    if few := [each.name for each in classes if each.count < _FEW_IMAGES]:
        yield (
            f"With under {_FEW_IMAGES} images in a class ({some(few, 5)}), holding one out leaves "
            "little or nothing to learn it from. The final model should do better there."
        )


def _against_bias(result: Result, recipe: Recipe) -> str:
    if (
        result.best_epoch < result.epochs_run
        and min(epoch.train_loss for epoch in result.history) < result.train.loss / 2
    ):
        return "more images or more regularisation: later epochs fitted better, but overfitted"
    ideas = ["more --epochs"] if result.epochs_run == result.epoch_limit else []
    if (
        result.train.balanced_accuracy < result.train.accuracy - RARE_CLASS_GAP
        and not recipe.class_weights
    ):
        ideas.append("--class-weights")
    ideas += result.architecture.larger
    return _either([*ideas, "weaker regularisation"] if recipe.reg else ideas)


def _against_variance(result: Result, recipe: Recipe) -> str:
    """The largest lever comes first, and nothing that is on already is named."""
    ideas, best_backbone = [], next(iter(BACKBONES))
    if recipe.model != "pretrained":
        ideas.append("--model pretrained")
    elif recipe.backbone and full_name(recipe.backbone) != full_name(best_backbone):
        ideas.append(f"--backbone {best_backbone}")
    useful = ("l2", "dropout") if result.architecture.dropout_sites else ("l2",)
    if missing := [name for name in useful if name not in recipe.reg]:
        ideas.append(f"--reg {','.join((*recipe.reg, *missing))}")
    if not recipe.augment and not cached_backbone(recipe):
        ideas.append("--augment auto-flip,zoom")
    if not recipe.early_stop:
        ideas.append("--early-stop")
    return _either([*ideas, "more images"])


def _either(ideas: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(ideas[:-1]), ideas[-1]]))
