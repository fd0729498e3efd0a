"""A search in words and tables, and their display in the terminal."""

from collections import Counter
from dataclasses import replace

from fitgap.report.console import TextTable, counted, say, show_fields, show_table
from fitgap.settings import TrainSettings, TuneSettings
from fitgap.settings.checks import option
from fitgap.settings.options import as_options
from fitgap.study.tuning.selection import Tuning

_SHOWN = 6  # which fit in 80 columns


def candidate_table(tuning: Tuning) -> TextTable:
    """Return the best candidates that ran every fold, and the chosen one, as columns."""
    complete = [c for c in tuning.candidates if c.state == "complete"]
    shown = sorted(complete, key=lambda c: (c != tuning.chosen, c.brier))[:_SHOWN]
    ranked = sorted(shown, key=lambda c: c.brier or 0)
    names = {tuning.best.number: "best", tuning.chosen.number: "chosen"}
    return TextTable(
        ("candidate", *(names.get(c.number, str(c.number)) for c in ranked)),
        [
            ("search Brier", *(f"{c.brier:.4f}" for c in ranked)),
            *((option(n), *(f"{c.values[n]:g}" for c in ranked)) for n in tuning.chosen.values),
        ],
    )


def describe_search(tuning: Tuning, has_test: bool) -> list[str]:
    """Say how the choice was made, and which scores are still held out."""
    states = Counter(candidate.state for candidate in tuning.candidates)
    tally = ", ".join(f"{count} {state}" for state, count in states.items())
    held_out = (
        "only the test score is held out."
        if has_test
        else "with no test set, nothing here is held out. Give --test-fraction 0.15 for that."
    )
    return [
        f"Tried {counted(len(tuning.candidates), 'candidate')} in {tuning.seconds:.0f} s: {tally}. "
        f"Of the {len(tuning.close)} within one standard error "
        f"({tuning.best.standard_error:.2g}) of the best, the most regularised was chosen.",
        f"Train and dev made that choice, so the search's scores and dev's are optimistic: "
        f"{held_out}",
    ]


def show_search_plan(
    settings: TuneSettings, folds: int, image_count: int, names: list[str]
) -> None:
    """Print what a search will vary, and for how long."""
    budget = f"{settings.search_seconds / 60:g} min"
    if settings.trials:
        budget += f" or {settings.trials} candidates"
    show_fields(
        [
            ("Search", f"{folds} folds of {image_count:,} images, up to {budget}"),
            ("", " ".join(map(option, names))),
        ]
    )


def show_search(tuning: Tuning, has_test: bool) -> None:
    """Print the best candidates, and how the choice was made."""
    show_table(candidate_table(tuning))
    say()
    for sentence in describe_search(tuning, has_test):
        say(sentence)


def show_final_command(final: TrainSettings) -> None:
    """Print the command that repeats the chosen run."""
    say("\nTraining and calibrating it. The same run, without the calibration:")
    say(f"  fitgap train {as_options(replace(final, out=None))}\n")
