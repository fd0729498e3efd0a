"""Predictions in the terminal."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fitgap.errors import some
from fitgap.report.console import TextTable, counted, say, show_table
from fitgap.report.run import CORRECTIONS_FLATTER, ORIGINAL, SCORE_HEADER, score_row
from fitgap.serving.answers import COLUMNS, NO_ANSWER, SEEN, Answers

_SHOWN = 20
_MANY_UNFAMILIAR = 0.2  # far more than chance gives


def show_answers(answers: Answers, notes: list[str], saved_in: Path | None) -> None:
    for note in notes:
        say(note, style="yellow")
    for file in answers.skipped:
        say(f"Skipped {file.path}: {file.reason}", style="yellow")
    if saved_in is None:
        first = islice(answers.rows(), _SHOWN)
        show_table(
            TextTable(
                COLUMNS, [(str(row[0]), str(row[1]) or NO_ANSWER, f"{row[2]:.1%}") for row in first]
            )
        )
    if scores := answers.scores | {f"{n}, {ORIGINAL}": s for n, s in answers.uncorrected.items()}:
        rest = "the others" if scores.keys() & SEEN.values() else "all"
        rows = [score_row(rest if name == "all" else name, each) for name, each in scores.items()]
        show_table(TextTable(SCORE_HEADER, rows))
    if answers.uncorrected:
        say(CORRECTIONS_FLATTER, style="yellow")
    for remark in (*_left_out(answers), *_unanswered(answers)):
        say(remark, style="yellow")
    counts = Counter(answers.labels).most_common()
    tally = some(f"{count:,} {name or 'with no answer'}" for name, count in counts)
    say(f"\n{counted(len(answers.paths), 'image')}: {tally}.")
    if saved_in:
        say(f"Saved in {saved_in}")
    elif len(answers.paths) > _SHOWN:
        say(f"The first {_SHOWN} are shown. For all of them, give --out FILE.csv.")


def _left_out(answers: Answers) -> Iterator[str]:
    """Say which labelled images are in no held-out score."""
    for role, use in (("train", "trained on"), ("dev", "made its choices on")):
        if seen := answers.scores.get(SEEN[role]):
            yield f"The run {use} {seen.count:,} of these images, so they are scored apart."
    if unknown := answers.unknown_labels:
        named = some(f"{label} ({count:,})" for label, count in unknown.items())
        count = counted(sum(unknown.values()), "image")
        if answers.scores:
            yield f"Not scored: {count} of a class that the model lacks: {named}."
        else:
            yield f"Nothing is scored. If these are labels, the model has none of them: {named}."


def _unanswered(answers: Answers) -> Iterator[str]:
    if scored := answers.answered_score:
        yield (
            f"The table counts every image. Of the {scored.count:,} new ones that were answered, "
            f"{scored.accuracy:.1%} are right."
        )
    if answers.familiar is not None:
        if refused := (~answers.is_answered & ~answers.familiar).sum():
            yield f"Unanswered, and unlike the training images: {counted(refused, 'image')}."
        strange = answers.is_answered & ~answers.familiar
        if strange.mean() > _MANY_UNFAMILIAR:
            yield (
                f"Unlike the training images: {strange.sum():,} of these. "
                "--abstain leaves them unanswered."
            )
