"""What a study found, in plain words. Bias and variance are treated apart."""

from dataclasses import fields, replace

from fitgap.errors import some
from fitgap.report.diagnosis import BIAS_ERROR, VARIANCE_GAP
from fitgap.settings import CompareSettings, DataSettings, TrainSettings
from fitgap.settings.options import as_options
from fitgap.study.arms import plan_arms
from fitgap.study.findings import Study


def quoted(*arms: str) -> str:
    """Return the names of some arms, set apart from the words around them."""
    return some(f'"{name}"' for name in arms)


def headline(study: Study) -> str:
    """Say which arms helped or hurt, and which scored best."""
    reference, best = study.arms[0], study.best_arm
    by_verdict = {
        verdict: [arm.name for arm in study.arms if arm.verdict == verdict]
        for verdict in ("helps", "hurts")
    }
    if len(study.arms) == 1:
        only = quoted(reference.name)
        return f"Every arm but {only} diverged. It holds out {reference.accuracy:.1%}."
    if by_verdict["helps"]:
        text = f"Better than {quoted(reference.name)}: {quoted(*by_verdict['helps'])}."
    else:
        text = f"No arm is clearly better than {quoted(reference.name)}."
    if by_verdict["hurts"]:
        text += f" Worse: {quoted(*by_verdict['hurts'])}."
    if best is reference:
        return f"{text} It scored best itself, with {best.accuracy:.1%} held-out accuracy."
    return (
        f"{text} The best Brier score is from {quoted(best.name)}, whose held-out accuracy is "
        f"{best.accuracy:.1%} against {reference.accuracy:.1%}."
    )


def advice(study: Study) -> list[tuple[str, str]]:
    """Return some paragraphs on what to do next, each with its topic."""
    paragraphs = {
        "Diverged": _diverged(study),
        "Bias": _bias(study),
        "Variance": _variance(study),
        "Caution": _false_closures(study),
        "Unclear": _unclear(study),
        "More data": _more_data(study),
    }
    return [(topic, text) for topic, text in paragraphs.items() if text]


def train_command(study: Study, settings: CompareSettings) -> str:
    """Return the command that trains the best arm on all the data."""
    recipe = study.best_arm.recipe
    chosen = {field.name: getattr(settings, field.name) for field in fields(DataSettings)}
    del chosen["dev_fraction"]  # the study's was a share of each fold
    if recipe.early_stop:  # then the study's own limit on the epochs was only there to save time
        planned = next(arm.recipe for arm in plan_arms(settings) if arm.name == study.best)
        recipe = replace(recipe, epochs=planned.epochs)
    return f"fitgap train {as_options(TrainSettings(**chosen | vars(recipe)))}".strip()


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
    if fittest.train_accuracy < 1 - BIAS_ERROR:
        return (
            f"High. No arm fits its own training images (at most {fittest.train_accuracy:.0%}), "
            "and no regulariser cures that. First try more --epochs or a larger network."
        )
    if best.train_accuracy < 1 - BIAS_ERROR:
        return (
            f"The network can fit its training images ({fittest.train_accuracy:.0%} with "
            f"{quoted(fittest.name)}), but {quoted(best.name)} holds it to "
            f"{best.train_accuracy:.0%}. Try more --epochs or lower strengths."
        )
    return (
        f"Low. The arm {quoted(best.name)} fits {best.train_accuracy:.0%} of its training images."
    )


def _variance(study: Study) -> str:
    reference, best = study.arms[0], study.best_arm
    text = f"The gap is {100 * reference.gap:z.1f} points with {quoted(reference.name)}"
    text += "." if best is reference else f", and {100 * best.gap:z.1f} with {quoted(best.name)}."
    if not study.has_learnt:
        return (
            f"{text} No arm clearly beats always naming the commonest class "
            f"({study.majority_accuracy:.0%}): check the labels, or collect more images."
        )
    if best.gap > VARIANCE_GAP:
        model = "" if best.recipe.model == "pretrained" else "--model pretrained or "
        return f"{text} To close the rest, add images, or try {model}a --sweep of higher strengths."
    return f"{text} Little is left for a regulariser to close."


def _false_closures(study: Study) -> str:
    names = [arm.name for arm in study.arms if arm.gap_closed_by_fitting_less]
    if not names:
        return ""
    arms = quoted(*names)
    return f"With {arms}, the gap closed only because training accuracy fell. That is no gain."


def _unclear(study: Study) -> str:
    unclear = {a.name: a.change for a in study.arms if a.change and a.verdict == "unclear"}
    same = [name for name, change in unclear.items() if not change.brier.detectable]
    # No study of n images can see less than about 3 / n: the rule of three.
    sizes = [
        f"{quoted(name)} {change.brier.detectable:.2g} "
        f"(accuracy: {100 * max(change.accuracy.detectable, 3 / study.count):.1f} points)"
        for name, change in sorted(unclear.items(), key=lambda arm: arm[1].brier.detectable)
        if name not in same
    ]
    sentences = [f"No answer changed at all with {quoted(*same)}."] if same else []
    if sizes:
        sentences.append(
            "It does not mean no effect. The study would probably have seen a change in Brier "
            f"score of: {', '.join(sizes)}. More --repeats or more images show smaller ones."
        )
    return " ".join(sentences)


def _more_data(study: Study) -> str:
    if not study.learning_curve:
        return ""
    *_, fewer, full = study.learning_curve
    gain = fewer.gain
    return (
        f"{'It would probably help' if gain.low > 0 else 'No clear sign that it would help'}: "
        f"going from {fewer.train_count:,} to {full.train_count:,} training images changed "
        f"the accuracy of {quoted(full.arm)} by {100 * gain.value:+z.1f} points "
        f"({100 * gain.low:+z.1f} to {100 * gain.high:+z.1f})."
    )
