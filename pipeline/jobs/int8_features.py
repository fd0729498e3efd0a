"""Decides which images a frozen backbone may describe in int8, which is several times quicker."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.splits import Splits
from fitgap.framework import quiet_imports
from fitgap.models import hub
from fitgap.settings import Recipe
from fitgap.training.features import cached_backbone

FEWEST_IMAGES = 400  # on fewer, converting the backbone takes most of what it saves
BACKBONE = hub.full_name(None)  # the one whose labels are known to stay the same
_LEFT_EXACT = 3  # to check the export on
_NOTE = (
    "The backbone describes train and dev in int8, for speed. Test scores and exports are in "
    "float32, and --precision float32 keeps everything so."
)


def with_int8_features(
    collection: Collection, splits: Splits, recipes: Sequence[Recipe]
) -> Collection:
    """Return the collection with its `in_int8` set, if that pays. Test images are never in it."""
    pool = splits.with_dropped("train", "dev")
    precisions = {recipe.precision for recipe in recipes if cached_backbone(recipe) == BACKBONE}
    if precisions != {"auto"} or len(pool) < FEWEST_IMAGES:
        return replace(collection, in_int8={})
    with quiet_imports():
        from fitgap.training.device.hardware import detect_hardware
    hardware = detect_hardware()
    if not hardware.has_int8 or hardware.backend != "tensorflow":
        return collection
    in_int8 = {BACKBONE: np.setdiff1d(pool, splits.unsealed[:_LEFT_EXACT])}
    return replace(collection, in_int8=in_int8, notes=[*dict.fromkeys([*collection.notes, _NOTE])])
