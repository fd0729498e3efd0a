"""How strongly each layer is regularised."""

import math
from dataclasses import dataclass

from fitgap.models.architecture import Architecture

FEW_UNITS = 16
SLIGHT = 0.05


@dataclass(frozen=True)
class Strengths:
    """Zero means off, throughout.

    Attributes:
        l2, l1: Keras's factor, for each kernel.
        dropout: the rate on the output of each hidden layer. Fastnet and a backbone have one, on
            their features.
        max_norm: limit on the norm of each unit's incoming weights.
        weight_decay: decoupled decay of the kernels.
        label_smoothing: the share of each label that is spread over all the classes.
        weight_average: the latest share of the steps that the kept weights are averaged over.
        towards_pretrained: whether L2 pulls a fine-tuned backbone to its start, and not to zero.
    """

    l2: tuple[float, ...]
    l1: tuple[float, ...]
    dropout: tuple[float, ...]
    max_norm: float = 0.0
    weight_decay: float = 0.0
    label_smoothing: float = 0.0
    weight_average: float = 0.0
    towards_pretrained: bool = False


def factor_from_lambda(textbook_lambda: float, train_count: int) -> float:
    return textbook_lambda / (2 * train_count)


def size_dropout(architecture: Architecture, highest_rate: float) -> tuple[float, ...]:
    """A rate for each hidden layer, in proportion to the size of the kernel that it feeds.

    A layer of only a few units gets none while a wider one can take it: it has too few to spare.
    Nor does one whose rate would be too slight to repay the cost of drawing its masks.
    """
    if architecture.is_fast or architecture.backbone:
        return (highest_rate,)  # any earlier, it would upset the statistics of a normalisation
    shapes = architecture.kernel_shapes[1:]
    if own := architecture.own:
        shapes = [dict(own.kernels)[name] for name in own.dropout_before]
    # Before a convolution a unit is one filter at one position, so there are always many.
    is_wide = [len(shape) > 2 or shape[0] >= FEW_UNITS for shape in shapes]
    fed = [
        math.prod(shape) if wide or not any(is_wide) else 0
        for shape, wide in zip(shapes, is_wide, strict=True)
    ]
    shares = (size / max(fed) for size in fed)
    return tuple(highest_rate * share if share >= SLIGHT else 0.0 for share in shares)
