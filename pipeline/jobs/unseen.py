"""Works out which images some runs have seen, in themselves or through a relative."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitgap.data.collection import Collection, collect
from fitgap.data.relatives.shots import find_shots
from fitgap.data.sources import open_source
from fitgap.data.sources.joined import joined
from fitgap.data.splits import Splits
from fitgap.errors import FitgapError
from fitgap.jobs.int8_features import with_int8_features
from fitgap.jobs.networks import plain_features
from fitgap.jobs.saved_run import SavedRun
from fitgap.settings import DataSettings
from fitgap.training.features import cached_backbone


class Exposure(NamedTuple):
    """For the images of a collection.

    Attributes:
        groups: equal for relatives.
        is_seen: for each run, whether it trained on or watched each image, or a relative.
    """

    groups: np.ndarray
    is_seen: list[np.ndarray]
    notes: list[str]


def find_exposure(
    collection: Collection, settings: DataSettings, runs: Sequence[SavedRun]
) -> Exposure:
    """Search the collection, which `settings` read, together with the runs' own data."""
    seen = [run.seen_files for run in runs]
    here = set(collection.digests)
    elsewhere = [run for run, digests in zip(runs, seen, strict=True) if not digests <= here]
    everything = collection
    if elsewhere:
        with ExitStack() as resources:
            sources = [resources.enter_context(open_source(settings))]
            for run in elsewhere:
                with suppress(FitgapError):  # the note below tells of it
                    source = resources.enter_context(open_source(run.settings))
                    if source.identity not in (each.identity for each in sources):
                        sources.append(source)
            if sources[1:]:
                everything, _ = collect(joined(sources), replace(settings, positive=None))
    backbone = next(filter(None, (cached_backbone(run.settings) for run in runs)), None)
    if backbone and settings.groups == "auto":
        distinct = np.sort(np.unique(everything.digests, return_index=True)[1])
        was_seen = np.isin(np.array(everything.digests)[distinct], [*set().union(*seen)])
        as_cached = Splits(distinct[was_seen], distinct[:0], distinct[~was_seen])
        everything = with_int8_features(everything, as_cached, [run.settings for run in runs])
        shots = find_shots(plain_features(everything, backbone, distinct), distinct)
        everything = everything.with_relatives(shots)

    group_of = dict(zip(everything.digests, everything.groups.tolist(), strict=True))
    groups = np.array([group_of[digest] for digest in collection.digests])
    is_seen, notes = [], []
    for run, digests in zip(runs, seen, strict=True):
        is_seen.append(np.isin(groups, [group_of[d] for d in digests if d in group_of]))
        if gone := len(digests - group_of.keys()):
            notes.append(
                f"{gone:,} of the images that {run.folder} learnt from are no longer where they "
                "were. Any edited copies or relatives of those cannot be recognised, and would "
                "flatter it."
            )
    return Exposure(groups, is_seen, notes)
