"""Finds black and white for images that use little of their range, as thermal and dark ones do."""

from dataclasses import dataclass

from fitgap.data.cache import cache_folder, cache_key
from fitgap.data.decoding import decode_pixels, deep_values
from fitgap.data.deep import is_within
from fitgap.data.ranges import sample_of, thinned, used_range
from fitgap.data.source import PixelRange, Source, split_role
from fitgap.files import read_json, write_json
from fitgap.settings import DataSettings

_VERSION = 1  # raise it whenever the same images would give other levels
_DARK = 64  # no ordinary photo is dimmer than this at its brightest
_MOST_BRIGHT = 0.05  # the share of a dark set that may be brighter


@dataclass(frozen=True)
class Levels:
    """How an image's values become 0 to 255.

    Attributes:
        deep_range: black and white in files of more than 8 bits. None means their whole range.
        gain: what dark 8-bit images are multiplied by.
    """

    deep_range: PixelRange | None = None
    gain: int = 1

    def describe(self) -> str:
        if self.deep_range:
            return "deep images run from {:g} (black) to {:g} (white)".format(*self.deep_range)
        return (
            f"the images are dark, so they are brightened {self.gain} times"
            if self.gain > 1
            else ""
        )


def find_levels(source: Source, settings: DataSettings) -> Levels:
    """Return `--pixel-range`, or else what a sample of the training images shows."""
    if settings.pixel_range or source.pixel_range or not settings.stretch:
        return Levels(settings.pixel_range)
    training = [
        position
        for position, entry in enumerate(source.entries)
        if not entry.split or split_role(entry.split) == "train"
    ]
    sample = [training[at] for at in sample_of(len(training))]
    key = cache_key(_VERSION, source.identity, [source.entries[at][:3] for at in sample])
    saved = cache_folder() / f"levels-{key}.json"
    if not saved.exists():
        deep_range = _deep_range(source, sample)
        write_json(saved, Levels(deep_range, 1 if deep_range else _gain(source, sample)))
    return read_json(saved, Levels)


def _deep_range(source: Source, sample: list[int]) -> PixelRange | None:
    images, white = [], 0.0
    for position in sample:
        if (found := deep_values(source.read([position])[0])) is not None:
            images.append(thinned(found[0]))
            white = max(white, found[1])
    if not images or (ends := used_range(images)) is None:
        return None
    low, high = ends
    is_inside = all(is_within(image, white) for image in images)
    return None if is_inside and high - low >= white / 2 else ends


def _gain(source: Source, sample: list[int]) -> int:
    brightest, bright = [], 0
    for position in sample:
        pixels = decode_pixels(source.read([position])[0], (64, 64), max_crop=0)
        if isinstance(pixels, str):
            continue
        if pixels.max() < _DARK:
            brightest.append(int(pixels.max()))
        elif (bright := bright + 1) > _MOST_BRIGHT * len(sample):
            return 1
    return 255 // max(brightest) if any(brightest) else 1
