"""Declares each regulariser and augmentation once, as the field that holds its strength.

The field's name gives the option and the name in `--reg` or `--augment`, its type the check, and
its docstring the help. Arms, sweeps, searches and banners all follow from `STRENGTHS`.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Literal, NamedTuple

from fitgap.settings.checks import Checked, Fraction, NonNegative, Positive, Range

Degrees = Annotated[float, Range("from 0 to 180", lambda value: 0 <= value <= 180)]
PerLayer = tuple[NonNegative, ...]


class Search(NamedTuple):
    """The values that may be tried, from the least regularising to the most.

    Attributes:
        start: how many times its default a study tries first, where it acts alone.
    """

    weakest: float
    strongest: float
    log: bool = False
    start: float = 1


@dataclass(frozen=True)
class Strength:
    """What is declared about one strength.

    Attributes:
        listed_in, switch: it is in force when the list `listed_in` holds the name `switch`.
        default: None if each model family has its own.
        label: what banners and reports call it.
    """

    listed_in: Literal["reg", "augment"]
    default: float | None = None
    search: Search | None = None
    switch: str = ""
    label: str = ""
    per_layer: bool = False


def regulariser(default: float | None = None, search: Search | None = None, **names: Any) -> Any:
    """Declare a strength that `--reg` switches on."""
    # It is None until given, so that one given without its switch can be refused.
    return field(default=None, metadata={Strength: Strength("reg", default, search, **names)})


def augmentation(default: float, search: Search) -> Any:
    """Declare a strength that `--augment` switches on."""
    return field(default=None, metadata={Strength: Strength("augment", default, search)})


@dataclass(frozen=True, kw_only=True)
class Regularisers(Checked):
    topic = "regulariser"

    l2: PerLayer | None = regulariser(label="L2")
    """Keras's factor on sum(w^2): one for all layers, or one for each."""
    l2_lambda: PerLayer | None = regulariser(
        search=Search(0.01, 100, log=True, start=1.5), switch="l2"
    )
    """L2 as the textbook lambda: the factor is lambda / 2m for m images. cnn's default: 5."""
    l1: PerLayer | None = regulariser(label="L1")
    """Keras's factor on sum(|w|): one for all layers, or one for each."""
    l1_lambda: PerLayer | None = regulariser(search=Search(1e-4, 1, log=True, start=5), switch="l1")
    """L1 as the textbook lambda instead. cnn's default: 0.08."""
    dropout: tuple[Fraction, ...] | None = regulariser(0.5, Search(0, 0.8, start=1.2))
    """The highest rate, with the rest sized to match, or one rate for each hidden layer."""
    max_norm: Positive | None = regulariser(1.0, Search(4, 0.3, log=True), label="max-norm")
    """Limit on the norm of each unit's incoming weights."""
    label_smoothing: Fraction | None = regulariser(0.1, Search(0, 0.3))
    """Share of each label that is spread over all the classes."""
    weight_average: Fraction | None = regulariser(0.1)
    """Keep the average of the weights over about this last share of the steps."""
    weight_decay: NonNegative = 0.0
    """Decoupled decay: each step takes learning rate x this from every kernel weight."""


@dataclass(frozen=True, kw_only=True)
class Augmentations(Checked):
    topic = "augmentation"

    zoom: Fraction | None = augmentation(0.3, Search(0, 0.5))
    """Largest zoom in or out, as a share of the side."""
    shift: Fraction | None = augmentation(0.1, Search(0, 0.25))
    """Largest shift, as a share of the side."""
    rotate: Degrees | None = augmentation(15.0, Search(0, 30))
    """Largest rotation either way, in degrees."""
    jitter: Fraction | None = augmentation(0.3, Search(0, 0.6))
    """Largest change of brightness, contrast and saturation."""
    cutout: Fraction | None = augmentation(0.4, Search(0, 0.6))
    """Side of the box that is erased, as a share of the image's."""
    mixup: Fraction | None = augmentation(0.3, Search(0, 0.5))
    """Largest share of another image that is blended in."""
    cutmix: Fraction | None = augmentation(0.5, Search(0, 0.8))
    """Largest share of the area that is pasted from another image."""
    test_flips: bool = False
    """Answer with the average over each image and its mirror image, in the export too."""


STRENGTHS: dict[str, Strength] = {
    each.name: replace(
        declared,
        switch=declared.switch or each.name.replace("_", "-"),
        label=declared.label or each.name.replace("_", " "),
        per_layer="tuple[" in str(each.type),
    )
    for each in (*fields(Regularisers), *fields(Augmentations))
    if (declared := each.metadata.get(Strength))
}

# Flips have no strength. auto-flip becomes flip or nothing once the data has been seen.
AUTO_FLIP = "auto-flip"
MIRRORS = ("flip", AUTO_FLIP, "alternate-flip")
REGULARISERS = tuple({s.switch: None for s in STRENGTHS.values() if s.listed_in == "reg"})
AUGMENTATIONS = (
    *MIRRORS,
    "vertical-flip",
    *(strength.switch for strength in STRENGTHS.values() if strength.listed_in == "augment"),
)


def with_flip(augment: tuple[str, ...], flips: bool) -> tuple[str, ...]:
    """Return `augment` with any auto-flip turned into flip, or left out."""
    kept = (name for name in augment if flips or name != AUTO_FLIP)
    return tuple("flip" if name == AUTO_FLIP else name for name in kept)
