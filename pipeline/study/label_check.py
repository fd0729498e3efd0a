"""Answers for every image from a ridge head that never saw it or its relatives."""

from collections.abc import Sequence

import numpy as np

from fitgap.study.folds import Fold
from fitgap.study.tuning.nested import FoldHeads

FOLDS = 10


def held_out_logits(
    features: np.ndarray, labels: np.ndarray, class_count: int, folds: Sequence[Fold]
) -> np.ndarray:
    """Return `[images, classes]`. An image that is in no fold gets the head fitted on them all."""
    heads = FoldHeads(features, labels, class_count, folds)
    choice = heads.choose()
    logits = heads.logits(choice)
    for fold in folds:
        logits[fold.scored] = heads.logits(choice, fold)
    return logits


def can_be_judged(labels: np.ndarray, folds: Sequence[Fold]) -> np.ndarray:
    """Say of each image whether the head that answers for it has seen any other of its class."""
    is_known = np.ones(len(labels), bool)
    for fold in folds:
        is_known[fold.scored] = np.isin(labels[fold.scored], labels[fold.train[1]])
    return is_known
