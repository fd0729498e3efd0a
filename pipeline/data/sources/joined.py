"""Several sources as one, so that relatives can be found across them."""

from collections.abc import Sequence
from itertools import accumulate

from fitgap.data.source import Raw, Source


def joined(sources: Sequence[Source]) -> Source:
    """Return all their images. A path that an earlier source has too gets a mark on its end."""
    entries, taken = [], set[str]()
    for number, source in enumerate(sources):
        paths = [f"{e.path}#{number}" if e.path in taken else e.path for e in source.entries]
        entries += [
            e._replace(path=p, split="") for e, p in zip(source.entries, paths, strict=True)
        ]
        taken.update(paths)
    starts = [*accumulate((len(source.entries) for source in sources), initial=0)]

    def read(positions: Sequence[int]) -> list[Raw]:
        raws: list[Raw] = []
        for source, start, end in zip(sources, starts, starts[1:], strict=False):
            if own := [at - start for at in positions if start <= at < end]:
                raws += source.read(own)
        return raws

    return Source(" + ".join(source.identity for source in sources), entries, read)
