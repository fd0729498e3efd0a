"""A review of labels in the terminal, in tables, and as a page on which to mend them."""

import base64
import io
from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from fitgap.data import corrections
from fitgap.data.collection import Collection
from fitgap.errors import some
from fitgap.files import guard_cell
from fitgap.report.console import counted, say, show_fields, show_list
from fitgap.report.page import write_page
from fitgap.report.predictions import save_records
from fitgap.scoring.review import TRUSTED_ACCURACY
from fitgap.scoring.suspects import LabelReview, Suspect
from fitgap.settings import ReviewSettings
from fitgap.settings.options import as_options

_THUMBNAIL = (224, 224)


class Card(NamedTuple):
    """An image that the page asks about. It and its neighbours are positions in the collection."""

    image: int
    suspect: Suspect
    neighbours: list[int]


class Cards(NamedTuple):
    """The page's sections. `borderline` images are not disputed, but are the nearest to it."""

    suspects: list[Card]
    strays: list[Card]
    borderline: list[Card]


def headline(found: LabelReview) -> str:
    """Say in one sentence what a review found."""
    verb = "looks" if len(found.suspects) == 1 else "look"
    strays = f", and {len(found.strays):,} like no class" if found.strays else ""
    images = counted(found.count, "image")
    return f"Of {images}, {len(found.suspects):,} {verb} like another class{strays}."


def caution(found: LabelReview) -> str:
    """Say how far the suggestions can be trusted."""
    sentences = [f"Out of fold, the model agrees with {found.accuracy:.1%} of the labels."]
    if found.accuracy >= TRUSTED_ACCURACY:
        sentences.append("Some suspects are only hard, so look before you relabel.")
    else:
        sentences.append("Unless that many are wrong, most suspects are its own mistakes.")
    if found.unjudged:
        sentences.append(f"Too few images to judge the label: {some(found.unjudged)}.")
    return " ".join(sentences)


def next_command(settings: ReviewSettings) -> str:
    """Return the command that uses the saved corrections."""
    corrected = replace(settings, corrections=Path(corrections.FILE), out=None)
    return f"fitgap tune {as_options(corrected)}"


def show_review(found: LabelReview, settings: ReviewSettings, folder: Path) -> None:
    """Print the first suspects and strays, and what to do with them."""
    say()
    say(headline(found), style="bold")
    say(caution(found))
    suspects = [
        f"{each.path}: labelled {each.label}, looks like {each.suggested}"
        for each in found.suspects
    ]
    show_list("Most likely mislabelled:", suspects, "suspects.csv")
    strays = [f"{each.path}: labelled {each.label}" for each in found.strays]
    show_list("Like no class:", strays, "strays.csv")
    say()
    show_fields(
        [
            ("Review", f"open {folder / 'report.html'}, decide, and save {corrections.FILE}"),
            ("Then", next_command(settings)),
        ]
    )


def save_tables(folder: Path, ranked: Sequence[Suspect], strays: Sequence[Suspect]) -> None:
    """Write every image from the likeliest mistake, and the strays apart."""
    save_records(folder / "suspects.csv", Suspect, ranked)
    save_records(folder / "strays.csv", Suspect, strays)


def write_review_page(
    folder: Path,
    found: LabelReview,
    collection: Collection,
    sections: Cards,
    settings: ReviewSettings,
) -> None:
    """Write the page. Its script gets each cell as a CSV file should have it."""
    cards, classes = [card for section in sections for card in section], collection.classes
    shown = {at for card in cards for at in (card.image, *card.neighbours)}
    earlier = collection.corrected.rows if collection.corrected else []
    data: dict[str, Any] = {
        "pictures": {at: _data_url(collection, at) for at in shown},
        "classes": classes,
        "classCells": [*map(guard_cell, classes)],
        "columns": corrections.COLUMNS,
        "earlier": [[*map(guard_cell, astuple(row))] for row in earlier],
        "file": corrections.FILE,
        # Another review of these images finds the same choices, and one of other images does not.
        "storageKey": f"fitgap review {collection.fingerprint(np.arange(len(collection.paths)))}",
        "cards": [
            {
                "pathCell": guard_cell(card.suspect.path),
                "digest": collection.digests[card.image],
                "label": classes.index(card.suspect.label),
                "suggested": classes.index(card.suspect.suggested),
                "key": f"{collection.digests[card.image]} {card.suspect.path}",
            }
            for card in cards
        ],
    }
    write_page(
        folder,
        "review.html",
        {},
        data=data,
        collection=collection,
        found=found,
        headline=headline(found),
        caution=caution(found),
        command=next_command(settings),
        **sections._asdict(),
    )


def _data_url(collection: Collection, at: int) -> str:
    image = Image.fromarray(collection.images[at])
    image.thumbnail(_THUMBNAIL)
    image.save(file := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
