"""What `--reg` and `--augment` can switch on, and the strength that goes with each."""

from typing import Literal

Regulariser = Literal["l2", "l1", "dropout", "max-norm", "label-smoothing", "weight-average"]
Augmentation = Literal[
    "flip",
    "auto-flip",
    "alternate-flip",
    "vertical-flip",
    "zoom",
    "shift",
    "rotate",
    "jitter",
    "cutout",
    "mixup",
    "cutmix",
]

AUTO_FLIP = "auto-flip"

# The list that switches each strength on, and the name that it has there.
SWITCHES = {
    "l2": ("reg", "l2"),
    "l2_lambda": ("reg", "l2"),
    "l1": ("reg", "l1"),
    "l1_lambda": ("reg", "l1"),
    "dropout": ("reg", "dropout"),
    "max_norm": ("reg", "max-norm"),
    "label_smoothing": ("reg", "label-smoothing"),
    "weight_average": ("reg", "weight-average"),
    **{
        name: ("augment", name)
        for name in ("zoom", "shift", "rotate", "jitter", "cutout", "mixup", "cutmix")
    },
}

# Unset strengths are None, so that one given without its switch can be refused, not ignored.
DEFAULT_STRENGTHS = {
    "dropout": (0.5,),
    "max_norm": 1.0,
    "label_smoothing": 0.1,
    "weight_average": 0.1,
    "zoom": 0.3,
    "shift": 0.1,
    "rotate": 15.0,
    "jitter": 0.3,
    "cutout": 0.4,
    "mixup": 0.3,
    "cutmix": 0.5,
}


def with_flip(augment: tuple[Augmentation, ...], flips: bool) -> tuple[Augmentation, ...]:
    """Return `augment` with any auto-flip turned into flip, or left out."""
    return tuple(
        "flip" if name == AUTO_FLIP else name for name in augment if flips or name != AUTO_FLIP
    )
