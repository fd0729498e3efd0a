"""explain.json. Reading it needs no framework."""

from dataclasses import dataclass

from fitgap.scoring.review import Prediction

PATH_CLASSES = 10  # the most that the L1 path is solved for
LINEAR_RANGE = 0.5  # within it, tanh(z) is within 8% of z


@dataclass(frozen=True)
class Histogram:
    edges: list[float]
    shares: list[float]


@dataclass(frozen=True)
class Layer:
    """A kernel, and what it makes of the training images.

    Attributes:
        linear_share: of the pre-activations within `LINEAR_RANGE` of zero. None for the output.
    """

    name: str
    count: int
    zeros: int
    norm: float
    dense_bytes: int
    sparse_bytes: int
    weights: Histogram
    linear_share: float | None
    preactivations: Histogram | None


@dataclass(frozen=True)
class RunLayers:
    run: str
    activation: str
    layers: list[Layer]


@dataclass(frozen=True)
class Curvature:
    """The loss's steepest directions, and what L2 leaves of them.

    Attributes:
        count: the training images that it was measured on.
        alpha: twice Keras's L2 factor.
        shrinkage: h / (h + alpha) for each of the leading `eigenvalues`.
        effective_parameters: that, summed over all directions. None without L2.
        standard_error: of that sum, from the random probes.
    """

    count: int
    alpha: float
    eigenvalues: list[float]
    shrinkage: list[float]
    effective_parameters: float | None
    standard_error: float


@dataclass(frozen=True)
class PathPoint:
    factor: float
    textbook_lambda: float
    nonzero: int
    train_accuracy: float
    dev_accuracy: float


@dataclass(frozen=True)
class DropoutCheck:
    """The mean over random masks, beside the one network that stands in for it. On dev.

    Attributes:
        agreement: the share of images that they give the same label.
        mean_difference: in the probability that differs most.
        least_sure: the images whose mean prediction has the highest entropy.
    """

    count: int
    masks: int
    scaled_accuracy: float
    scaled_loss: float
    averaged_accuracy: float
    averaged_loss: float
    agreement: float
    mean_difference: float
    least_sure: list[Prediction]


@dataclass(frozen=True)
class Explanation:
    """All that was measured of a run.

    Attributes:
        runs: the run explained, then the one that it is compared with, if any.
        l1_path: only for logistic, and among at most `PATH_CLASSES` of the `class_count`.
        dropout: only for a run that used it.
    """

    runs: list[RunLayers]
    curvature: Curvature
    l1_path: list[PathPoint]
    dropout: DropoutCheck | None
    class_count: int = 0

    def __repr__(self) -> str:
        return f"Explanation of {' and '.join(each.run for each in self.runs)}"
