"""`predict`: a run's answers for some images, and its score on those that have labels."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fitgap.data.corrections import correct, read_corrections
from fitgap.data.decoding import ignoring_warnings
from fitgap.data.parallel import decode_all
from fitgap.data.seen import decode_and_identify
from fitgap.data.source import Entry, Skipped, printable
from fitgap.data.sources.loose import Loose, nothing_readable, open_loose
from fitgap.errors import FitgapError
from fitgap.files import write_csv
from fitgap.framework import quiet_imports
from fitgap.jobs.saved_run import SavedRun
from fitgap.progress import progress_bar
from fitgap.report.answers import show_answers
from fitgap.serving.answers import (
    COLUMNS,
    Answers,
    class_numbers,
    score_among,
    score_labelled,
    unknown_labels,
)
from fitgap.serving.familiarity import Familiarity
from fitgap.settings import PredictSettings


def predict(settings: PredictSettings, images: Sequence[Loose] | None = None) -> Answers:
    """Classify the images, or else those that the settings name, and show or save the answers."""
    images = settings.images if images is None else images
    run = SavedRun.open(settings.run)
    out = settings.out and _writable(Path(settings.out).expanduser())
    trained_on, classes = run.settings, run.result.classes
    corrections = settings.corrections and read_corrections(settings.corrections)
    architecture = run.result.architecture
    seen = run.seen_images

    reading = replace(trained_on, image_root=settings.image_root)
    entries: list[Entry] = []
    seen_in: list[str] = []
    digests: list[str] = []
    with ExitStack() as resources, ignoring_warnings():
        sources = open_loose(images, reading, run.array_range, resources)
        skipped = [file for source in sources for file in source.skipped]
        total = sum(len(source.entries) for source in sources)

        def readable() -> Iterator[np.ndarray]:
            for source in sources:
                gain = run.result.levels.gain if any(e.label for e in source.entries) else None
                decoder = partial(decode_and_identify, framing=run.framing, gain=gain)
                decoded = decode_all(source, range(len(source.entries)), decoder)
                for entry, (pixels, as_trained, digest) in zip(
                    source.entries, decoded, strict=True
                ):
                    advance()
                    if isinstance(pixels, str):
                        skipped.append(Skipped(entry.path, pixels))
                    else:
                        entries.append(entry)
                        seen_in.append(seen.get(as_trained) or seen.get(digest, ""))
                        digests.append(digest)
                        yield pixels

        with quiet_imports():
            from fitgap.jobs.describing import familiarity_of
            from fitgap.serving.answering import answering_model
            from fitgap.serving.prediction import Predictor
            from fitgap.training.device.hardware import detect_hardware
        stock = run.load_model()
        known = familiarity_of(run, stock) if settings.abstain else Familiarity.load(run.folder)
        model = answering_model(stock, architecture, known)
        with progress_bar("Images", total) as advance:
            outputs = Predictor(model, architecture, total)(readable())
    if not entries:
        raise nothing_readable(skipped)
    has_rest = trained_on.positive is not None
    labels = class_numbers(entries, classes, has_rest)
    paths, notes = [e.path for e in entries], [note for source in sources for note in source.notes]
    probabilities, familiar = outputs["probabilities"], outputs["familiar"]
    is_answered = probabilities.max(axis=1) >= settings.min_confidence
    if settings.abstain:
        is_answered &= familiar
    scores = score_labelled(entries, labels, probabilities, seen_in)
    unknown = unknown_labels(entries, labels)
    answers = Answers(
        classes,
        paths,
        probabilities,
        skipped,
        scores,
        unknown,
        familiar if known else None,
        is_answered,
    )
    if corrections:
        # Against the rest, any other name is that class.
        names = [*classes, *(row.label for row in corrections if trained_on.positive)]
        numbers = class_numbers([Entry("", name, "") for name in names], classes, has_rest)
        done = correct(
            corrections,
            _within([each for each in images if isinstance(each, str)], paths),
            digests,
            labels,
            dict(zip(names, numbers, strict=True)),
        )
        labels = np.where(done.is_dropped, -1, done.labels)
        corrected = score_labelled(entries, labels, probabilities, seen_in)
        answers = replace(answers, scores=corrected, uncorrected=scores)
        notes.append(done.describe())
    if not is_answered.all():
        is_fair = is_answered & (np.array(seen_in) == "")
        answers = replace(answers, answered_score=score_among(is_fair, labels, probabilities))
    if out:
        write_csv(out, (*COLUMNS, *classes), answers.rows())
    show_answers(answers, [*notes, *filter(None, [detect_hardware().unused])], out)
    return answers


def _within(sets: Sequence[str], paths: list[str]) -> list[str]:
    """The paths as training has them, without the folder or archive that they are in."""
    for name in sets:
        prefix = f"{printable(Path(name).expanduser())}/"
        paths = [path.removeprefix(prefix) for path in paths]
    return paths


def _writable(out: Path) -> Path:
    """Earlier predictions may be replaced, but no other file."""
    if out.exists() and out.stat().st_size:
        with out.open(encoding="utf-8", errors="replace", newline="") as file:
            header = file.readline(1000).split(",")
        if tuple(header[: len(COLUMNS)]) != COLUMNS:
            raise FitgapError(f"--out {out} exists and does not hold predictions. Choose another.")
    out.parent.mkdir(parents=True, exist_ok=True)
    return out
