"""The terminal's account of the data, shared by every command that reads some."""

from collections.abc import Sequence
from pathlib import Path

from fitgap.data.audit import Audit
from fitgap.errors import some
from fitgap.files import read_json
from fitgap.report.console import TextTable, counted, say, show_fields, show_list, show_table
from fitgap.report.contact_sheet import RELATIVES_SHEET


def show_data(audit: Audit, pooled: bool = False) -> None:
    """Print what the data is. A study's is `pooled`: it deals train and dev anew for each fold."""
    height, width = audit.image_shape
    classes = f"{len(audit.classes)} classes ({some(audit.classes, limit=6)})"
    totals = {role: sum(counts) for role, counts in audit.splits.items()}
    if pooled:
        totals = {"to cross-validate": totals.pop("train") + totals.pop("dev", 0)} | totals
    sizes = (f"{total:,} {role}" for role, total in totals.items())
    show_fields(
        [
            ("Data", f"{audit.data}: {counted(audit.count, 'image')} at {height} x {width}"),
            ("", f"{classes}; {', '.join(sizes)}"),
        ]
    )
    if audit.reading:
        show_fields([("Read as", audit.reading)])
    if audit.framing:
        show_fields([("Pixels", audit.framing)])


def show_findings(audit: Audit) -> None:
    """Print whatever was left out, moved or looks wrong."""
    for note in audit.notes:
        say(note, style="yellow")
    for kind in audit.relatives or []:
        say(
            f"Relatives: {counted(kind.images, 'image')} in {counted(kind.groups, 'group')} "
            f"{kind.reason}, such as {some(kind.examples[0], limit=2)}. See {RELATIVES_SHEET}."
        )
    _show(
        f"Skipped {counted(len(audit.skipped), 'file')}:",
        [f"{file.path}: {file.reason}" for file in audit.skipped],
    )
    _show(
        f"The splits leak. Removed {counted(len(audit.leaks), 'image')} with a held-out duplicate "
        "or group-mate; the test set stays whole:",
        [
            f"{leak.path} ({leak.split}) ~ {leak.matches} ({leak.matches_split})"
            for leak in audit.leaks
        ],
    )
    _show(
        f"Label conflicts: {counted(len(audit.label_conflicts), 'group')} of duplicates with "
        "different labels:",
        [some(f"{path} ({label})" for path, label in c.items()) for c in audit.label_conflicts],
    )


def show_caveats(folder: Path, folds_only: bool = False) -> None:
    """Say what relatives mean for the scores of the job in `folder`."""
    for caveat in read_json(folder / "audit.json", Audit).caveats(folds_only):
        say(caveat, style="yellow")


def show_audit(audit: Audit) -> None:
    show_data(audit)
    columns = [audit.class_counts, *audit.splits.values()]
    rows = [(name, *(f"{c[i]:,}" for c in columns)) for i, name in enumerate(audit.classes)]
    rows.append(("all", *(f"{sum(counts):,}" for counts in columns)))
    show_table(TextTable(("class", "images", *audit.splits), rows))
    say()
    if audit.sizes:
        sizes = (f"{name} {height} x {width}" for name, (height, width) in audit.sizes.items())
        say(f"Sizes (height x width): {', '.join(sizes)}.")
    show_findings(audit)
    copies = sum(map(len, audit.duplicates))
    _show(
        f"Duplicates: {counted(copies, 'image')} in {counted(len(audit.duplicates), 'group')}, "
        "each kept on one side of every split:",
        [some(group, limit=4) for group in audit.duplicates],
    )
    for caveat in audit.caveats():
        say(caveat, style="yellow")
    if audit.problem:
        say(f"Not ready to train: {audit.problem}", style="red")
    elif not (audit.skipped or audit.duplicates or audit.leaks or any(audit.straddling.values())):
        say("No broken files, duplicates or leaks.")


def _show(heading: str, lines: Sequence[str]) -> None:
    show_list(heading, lines, rest_in="audit.json")
