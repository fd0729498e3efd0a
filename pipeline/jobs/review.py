"""`review`: which labels are probably wrong, and a page on which to mend them."""

import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.splits import Splits
from fitgap.errors import reported
from fitgap.files import write_json
from fitgap.jobs.folder import claim_folder, dated
from fitgap.jobs.networks import plain_features
from fitgap.jobs.preparation import prepare_data
from fitgap.models import hub
from fitgap.models.architecture import ModelError
from fitgap.report.review import Card, Cards, save_tables, show_review, write_review_page
from fitgap.scoring.neighbours import nearest
from fitgap.scoring.suspects import (
    NEIGHBOURS,
    Doubts,
    LabelReview,
    Suspect,
    are_strays,
    doubts,
    likeness_of,
)
from fitgap.settings import ReviewSettings, TrainSettings
from fitgap.study.folds import Dealing, plan_even_folds
from fitgap.study.label_check import FOLDS, can_be_judged, held_out_logits

_NEIGHBOURS_SHOWN = 4
_FEWEST_CARDS, _MOST_CARDS, _MOST_STRAY_CARDS = 20, 500, 100


def review(settings: ReviewSettings) -> LabelReview:
    """Rank every image by the doubt on its label, and write and show the likeliest mistakes."""
    backbone = hub.full_name(settings.backbone)
    with reported(ModelError):
        hub.check_usable(backbone)
    frozen = TrainSettings(**vars(settings), model="pretrained", augment=())
    with claim_folder(settings, dated("review")) as folder:
        _, collection, splits = prepare_data(frozen, folder, [frozen], True, has_dev=False)
        pool, labels = splits.train, collection.labels
        everything = np.arange(len(labels))
        features = plain_features(collection, backbone, everything)
        folds = plan_even_folds(Dealing(settings.seed, FOLDS, 1), collection, pool)
        doubt = doubts(held_out_logits(features, labels, len(collection.classes), folds), labels)
        is_judged = can_be_judged(labels, folds)
        cosines = nearest(features, everything, pool, collection.groups, NEIGHBOURS).cosines
        likeness = likeness_of(cosines, np.bincount(labels)[labels])
        judged = _judged(collection, splits, doubt, likeness)

        # What the user has decided already is not put to them again.
        is_open = ~collection.corrected.is_decided if collection.corrected else collection.is_kept
        ranked = np.lexsort((-doubt.surprise, ~(is_open & is_judged)))
        ranked = ranked[collection.is_kept[ranked]]
        is_stray = is_open & are_strays(likeness, likeness[pool])
        strays = everything[is_stray][np.argsort(likeness[is_stray], kind="stable")]
        doubted = ranked[(is_open & is_judged & ~is_stray)[ranked]]
        suspects = doubted[doubt.is_disputed[doubted]]
        found = LabelReview(
            classes=collection.classes,
            backbone=backbone,
            count=len(ranked),
            accuracy=float(np.mean(~doubt.is_disputed[pool])),
            suspects=[judged[at] for at in suspects],
            strays=[judged[at] for at in strays],
            unjudged=[collection.classes[number] for number in np.unique(labels[~is_judged])],
        )

        def cards(images: np.ndarray) -> list[Card]:
            if not len(images):
                return []
            shown = min(_NEIGHBOURS_SHOWN, len(pool) - 1)
            near = nearest(features, images, pool, everything, shown).positions.tolist()
            return [
                Card(at, judged[at], own) for at, own in zip(images.tolist(), near, strict=True)
            ]

        write_json(folder / "review.json", found)
        save_tables(folder, [judged[at] for at in ranked], found.strays)
        borderline = doubted[~doubt.is_disputed[doubted]][: max(0, _FEWEST_CARDS - len(suspects))]
        shown = (suspects[:_MOST_CARDS], strays[:_MOST_STRAY_CARDS], borderline)
        write_review_page(folder, found, collection, Cards(*map(cards, shown)), settings)
    show_review(found, settings, folder)
    return found


def _judged(
    collection: Collection,
    splits: Splits,
    doubt: Doubts,
    likeness: np.ndarray,
) -> list[Suspect]:
    names, roles = np.array(collection.classes, object), np.full(len(likeness), "unused")
    roles[splits.train], roles[splits.test] = "train", "test"
    columns = (
        names[collection.labels],
        names[doubt.suggested],
        doubt.confidence.round(6),
        roles,
        likeness.astype(float).round(4),
    )
    return [*map(Suspect, collection.paths, *(column.tolist() for column in columns))]
