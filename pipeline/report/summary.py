"""The opening of a run's report, for a reader from outside the field."""

import numpy as np

from fitgap.report.console import TextTable
from fitgap.scoring.intervals import accuracy_interval
from fitgap.scoring.review import TRUSTED_ACCURACY, Review
from fitgap.settings import Recipe
from fitgap.training.result import Result

_WIDE = 0.1  # an interval that leaves the accuracy in doubt
_THRESHOLDS = (0, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def summary_fields(result: Result, recipe: Recipe) -> list[tuple[str, str]]:
    """Say how often a run is right, how sure that is, where it fails and what to do next."""
    on_test = result.test is not None and not result.out_of_fold
    score = result.test if on_test and result.test else result.dev
    low, high = (
        result.out_of_fold.accuracy_interval
        if result.out_of_fold
        else accuracy_interval(score.accuracy, score.count)
    )
    right = (
        f"It got {_percent(score.accuracy)} right of {score.count:,} images that it had not learnt "
        f"from. Always naming the commonest class would get {_percent(score.majority_accuracy)}."
    )
    sure = f"On more images like these, expect {_percent(low)} to {_percent(high)}."
    if not (on_test or result.out_of_fold) and recipe.early_stop:
        sure += " These images also chose when training stopped, so that is a little hopeful."
    if result.uncorrected:
        sure += " Some labels were corrected, which may flatter it."
    sure += " On images from another camera, place or season it may do worse."
    return [
        ("How often it is right", right),
        ("How sure that is", sure),
        ("Where it fails", _failures(result)),
        ("What to do next", _next_step(result, recipe, high - low)),
    ]


def coverage_table(review: Review) -> TextTable:
    """Return how many images are answered, and how well, at some round thresholds."""
    rows = [
        (f"{each.min_confidence:g}", f"{each.share:.1%}", f"{each.accuracy:.1%}")
        for each in review.coverage
        if each.min_confidence in _THRESHOLDS
    ]
    return TextTable(("--min-confidence", "answered", "accuracy"), rows)


def _percent(share: float) -> str:
    """Whole numbers, but never 100% for less."""
    return f"{share:.1%}" if 0.99 < share < 1 else f"{share:.0%}"


def _failures(result: Result) -> str:
    """From dev, since studying the test set's mistakes would unseal it."""
    confusion, names = np.array(result.dev.confusion), result.classes
    mistakes, sizes = confusion - np.diag(confusion.diagonal()), confusion.sum(axis=1)
    checked = f"the {result.dev.count:,} {'' if result.out_of_fold else 'dev '}images"
    if not mistakes.any():
        return f"It made no mistake on {checked}."
    worst = int(np.argmax(mistakes.sum(axis=1) / sizes.clip(1)))
    other = int(mistakes[worst].argmax())
    mostly = "" if mistakes[worst, other] == mistakes[worst].sum() else "most often "
    return (
        f"Among {checked}, its weakest class is {names[worst]}. It got {mistakes[worst].sum():,} "
        f"of those {sizes[worst]:,} wrong, and {mostly}answered {names[other]} instead."
    )


def _next_step(result: Result, recipe: Recipe, width: float) -> str:
    is_good = result.dev.balanced_accuracy >= TRUSTED_ACCURACY
    if not is_good and recipe.model != "pretrained":
        return (
            "Run fitgap tune on the same data. It starts from a network that already knows "
            "photographs, which is usually far more accurate."
        )
    if not result.has_learnt:
        return "Do not rely on it yet. Check that the labels are right, and collect more images."
    if not is_good:
        return "Run fitgap review to find wrong labels, then add images of the weakest class."
    use = "Try it on new images with fitgap serve, and put it to work with fitgap export."
    if width > _WIDE:
        return f"Label more images, to narrow that range. {use}"
    if result.review.mistakes:
        return f"Look at the mistakes below. If a label is wrong, run fitgap review. {use}"
    return use
