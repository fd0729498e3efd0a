"""Answers for every image from a ridge head that never saw it or its relatives."""

from collections.abc import Sequence

import numpy as np

from fitgap.study.folds import Fold
from fitgap.study.tuning.nested import FoldHeads

FOLDS = 10


def held_out_logits(features: np.ndarray, labels: np.ndarray, folds: Sequence[Fold]) -> np.ndarray:
    """Return `[images, classes]`. An image that is in no fold gets the head fitted on them all."""
    heads = FoldHeads(features, labels, folds)
    choice = heads.choose()
    logits = heads.logits(choice)
    for fold in folds:
        logits[fold.scored] = heads.logits(choice, fold)
    return logits
