"""What a study found, in plain words. Bias and variance are treated apart."""

import math
from dataclasses import fields

from fitgap.errors import some
from fitgap.report.diagnosis import BIAS_ERROR, RARE_CLASS_GAP, VARIANCE_GAP
from fitgap.scoring.intervals import NEGLIGIBLE, Estimate, reach_for_a_verdict
from fitgap.settings import CompareSettings, DataSettings, TrainSettings
from fitgap.settings.options import as_options
from fitgap.study.findings import Study
from fitgap.training.features import cached_backbone

_MOST_REPEATS, _MOST_GROWTH = 20, 10  # that are worth advising


def quoted(*arms: str) -> str:
    """Return the names of some arms, set apart from the words around them."""
    return some(f'"{name}"' for name in arms)


def headline(study: Study) -> str:
    """Say in one sentence which arm to train, and why."""
    reference, best = study.arms[0], study.best_arm
    name, other = quoted(best.name), quoted(reference.name)
    if len(study.arms) == 1:
        return f"Every arm but {name} diverged, and it holds out {best.accuracy:.1%}."
    if not study.has_learnt:
        return (
            f"No arm clearly beats always naming the commonest class "
            f"({study.majority_accuracy:.0%}), so first check the labels, or collect more images."
        )
    if reference.accuracy == 1:
        return f"Keep {other}: it makes no held-out mistake, so there is nothing to improve."
    if best is reference:
        return f"Keep {name}: it holds out {best.accuracy:.1%}, and no arm scored better."
    scores = f"holds out {best.accuracy:.1%}, against {reference.accuracy:.1%}"
    if best.verdict == "helps":
        return f"Train {name}: it {scores} for {other}."
    if proven := _named(study, "helps"):
        doubt = f"though the proof is only for {quoted(*proven)}"
        return f"Train {name}: it {scores} for {other}, {doubt}."
    if best.verdict == "negligible":
        return f"The choice hardly matters: the best arm, {name}, {scores} for {other}."
    return f"No arm is proven better than {other}, but {name} scored best and {scores}."


def advice(study: Study) -> list[tuple[str, str]]:
    """Return some paragraphs on what to do next, each with its topic."""
    paragraphs = {
        "Helps": quoted(*_named(study, "helps")),
        "Hurts": quoted(*_named(study, "hurts")),
        "Slight": _negligible(study),
        "Diverged": _diverged(study),
        "Bias": _bias(study),
        "Variance": _variance(study),
        "Caution": _false_closures(study),
        "Labels": _uncorrected(study),
        "Classes": _rare_classes(study),
        "Weak": _too_weak(study),
        "Cut off": _cut_short(study),
        "Unclear": _unclear(study),
        "More data": _more_data(study),
    }
    return [(topic, text) for topic, text in paragraphs.items() if text]


def train_command(study: Study, settings: CompareSettings) -> str:
    """Return the command that trains the best arm on all the data."""
    recipe = study.best_arm.recipe
    chosen = {field.name: getattr(settings, field.name) for field in fields(DataSettings)}
    if study.shrunk_to and not cached_backbone(recipe):
        chosen["size"] = study.shrunk_to
    return f"fitgap train {as_options(TrainSettings(**chosen | vars(recipe)))}".strip()


def _named(study: Study, verdict: str) -> list[str]:
    """From the largest change in Brier score to the smallest."""
    arms = sorted(study.arms, key=lambda arm: -abs(arm.brier - study.arms[0].brier))
    return [arm.name for arm in arms if arm.verdict == verdict]


def _negligible(study: Study) -> str:
    if not (names := _named(study, "negligible")):
        return ""
    return f"With {quoted(*names)}, the Brier score changes by under {NEGLIGIBLE:.0%}."


def _uncorrected(study: Study) -> str:
    if study.arms[0].uncorrected_accuracy is None:
        return ""
    scores = ", ".join(f"{quoted(a.name)} {a.uncorrected_accuracy:.1%}" for a in study.arms)
    return (
        "Corrections that a model advised flatter it. With the original labels, and each dropped "
        f"image counted as a mistake, the arms hold out: {scores}."
    )


def _diverged(study: Study) -> str:
    if not study.diverged:
        return ""
    return (
        f"The loss turned NaN or infinite with {quoted(*study.diverged)}. Lower the learning rate "
        f"or the penalty there. The other arms are compared with {quoted(study.arms[0].name)}."
    )


def _bias(study: Study) -> str:
    fittest = max(study.arms, key=lambda arm: arm.train_accuracy)
    best = study.best_arm
    longer = "a larger --budget" if best.cut_short else "more --epochs"
    if fittest.train_accuracy < 1 - BIAS_ERROR:
        return (
            f"High. No arm fits its own training images (at most {fittest.train_accuracy:.0%}), "
            f"and no regulariser cures that. First try {longer} or a larger network."
        )
    if best.train_accuracy < 1 - BIAS_ERROR:
        return (
            f"The network can fit its training images ({fittest.train_accuracy:.0%} with "
            f"{quoted(fittest.name)}), but {quoted(best.name)} holds it to "
            f"{best.train_accuracy:.0%}. Try {longer} or lower strengths."
        )
    return (
        f"Low. The arm {quoted(best.name)} fits {best.train_accuracy:.0%} of its training images."
    )


def _variance(study: Study) -> str:
    reference, best = study.arms[0], study.best_arm
    text = f"The gap is {100 * reference.gap:z.1f} points with {quoted(reference.name)}"
    text += "." if best is reference else f", and {100 * best.gap:z.1f} with {quoted(best.name)}."
    if not study.has_learnt:
        return text
    if best.gap > VARIANCE_GAP:
        if any(arm.recipe.model == "pretrained" for arm in study.arms):
            return f"{text} More images would close some of the rest."
        return f"{text} A backbone often gains more than any regulariser: try --arms pretrained."
    return f"{text} Little is left for a regulariser to close."


def _rare_classes(study: Study) -> str:
    best = study.best_arm
    if best.balanced_accuracy > best.accuracy - RARE_CLASS_GAP:
        return ""
    remedy = "" if best.recipe.class_weights else ", or try --class-weights"
    return (
        f"Balanced accuracy is only {best.balanced_accuracy:.0%}, so the rare classes fare "
        f"worse. Add images of them{remedy}."
    )


def _false_closures(study: Study) -> str:
    names = [arm.name for arm in study.arms if arm.gap_closed_by_fitting_less]
    if not names:
        return ""
    arms = quoted(*names)
    return f"With {arms}, the gap closed only because training accuracy fell. That is no gain."


def _too_weak(study: Study) -> str:
    names = [arm.name for arm in study.arms if arm.verdict == "unclear" and not arm.acted]
    if not names:
        return ""
    return (
        f"With {quoted(*names)}, training hardly differed, so nothing was put to the test. "
        "Try the regulariser at higher strengths, with --sweep."
    )


def _cut_short(study: Study) -> str:
    if not (names := [arm.name for arm in study.arms if arm.cut_short and arm.verdict != "helps"]):
        return ""
    return (
        f"With {quoted(*names)}, the training loss was still falling at the last epoch. "
        "Longer runs could score better: give a larger --budget, or --epochs."
    )


def _unclear(study: Study) -> str:
    """Arms that need the same are named together, from the nearest to a verdict."""
    needs_of = {
        arm.name: _to_decide(study, arm.change.brier, arm.repeats or study.repeats)
        for arm in study.arms
        if arm.change and arm.acted
    }
    needs = {name: needs_of[name] for name in _named(study, "unclear") if name in needs_of}
    clauses = [
        f"{need} for {quoted(*(name for name in needs if needs[name] == need))}"
        for need in dict.fromkeys(needs.values())
    ]
    if not needs or study.arms[0].accuracy == 1:
        return ""
    return f"If the changes stay as measured, a verdict takes {'; '.join(clauses)}."


def _to_decide(study: Study, change: Estimate, done: int) -> str:
    reach, wanted = change.reach, reach_for_a_verdict(change, study.arms[0].brier)
    if wanted > change.least_reach:
        growth = (reach**2 - change.least_reach**2) / (wanted**2 - change.least_reach**2)
        if (repeats := max(done + 1, math.ceil(done * growth))) <= _MOST_REPEATS:
            return f"--folds {study.folds} --repeats {repeats}"
    if (growth := (reach / wanted) ** 2) > _MOST_GROWTH:
        return f"over {_MOST_GROWTH} times as many images"
    return f"about {max(2, math.ceil(growth))} times as many images"


def _more_data(study: Study) -> str:
    if not study.learning_curve:
        return ""
    followed = {point.arm for point in study.learning_curve}
    better = min((arm for arm in study.arms if arm.name in followed), key=lambda arm: arm.brier)
    *_, fewer, full = (point for point in study.learning_curve if point.arm == better.name)
    gain = fewer.gain
    return (
        f"{'It would probably help' if gain.low > 0 else 'No clear sign that it would help'}: "
        f"going from {fewer.train_count:,} to {full.train_count:,} training images changed "
        f"the accuracy of {quoted(full.arm)} by {100 * gain.value:+z.1f} points "
        f"({100 * gain.low:+z.1f} to {100 * gain.high:+z.1f})."
    )
