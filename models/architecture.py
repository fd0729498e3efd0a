"""What every model family provides."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

import numpy as np

from fitgap.models.values import Shape, Tensor, Weights

if TYPE_CHECKING:
    from fitgap.models.wiring import Wiring

FEW_UNITS = 16
_PER_PIXEL = 20_000  # multiplications, in a usual convolutional network
_SLIGHT = 0.05  # of the highest dropout rate


class ModelError(Exception):
    """Options, a backbone or a user's network that cannot be used. The message says what to do."""


class Options(Protocol):
    """The settings that a family reads."""

    @property
    def model(self) -> str: ...
    @property
    def network(self) -> str | None: ...
    @property
    def unfrozen(self) -> Literal["keep", "reset"] | None: ...
    @property
    def widths(self) -> Shape | None: ...
    @property
    def activation(self) -> str: ...
    @property
    def initializer(self) -> str | None: ...
    @property
    def backbone(self) -> str | None: ...
    @property
    def fine_tune(self) -> bool: ...
    @property
    def l2_towards(self) -> str | None: ...
    @property
    def dropout(self) -> tuple[float, ...] | None: ...
    @property
    def augment(self) -> tuple[str, ...]: ...


@dataclass(frozen=True)
class Problem:
    """What a network is planned for.

    Attributes:
        array_range: black and white in the user's arrays, unless they are uint8.
    """

    image_shape: tuple[int, int]
    class_count: int
    array_range: tuple[float, ...] | None = None

    def check_size(self, blocks: int, smallest: int) -> None:
        """Refuse images that so many pooling blocks would leave nothing of."""
        height, width = self.image_shape
        if min(height, width) < smallest:
            raise ModelError(
                f"{blocks} convolution blocks need images of at least {smallest} pixels a side, "
                f"and these are {height} x {width}. Give a larger --size, or fewer --widths."
            )


@dataclass(frozen=True)
class Defaults:
    """How a family is trained unless the user says otherwise.

    Attributes:
        epochs, steps: a run lasts for whichever is more.
        side: what large or mixed images are cut to.
        l2_lambda, l1_lambda: the textbook lambda, so that a penalty weakens as the set grows.
    """

    learning_rate: float
    widths: Shape = ()
    optimizer: str = "adam"
    schedule: str = "constant"
    epochs: int = 30
    steps: int = 600
    side: int = 64
    l2_lambda: float = 5.0
    l1_lambda: float = 0.08


@dataclass(frozen=True)
class Architecture(ABC):
    """A network apart from its weights. Equal values share one compiled step.

    Each family is a subclass, whose fields are saved in result.json.

    Attributes:
        is_heavy: whether a step's time goes on large products, such as convolutions.
        is_linear: whether it is linear in the pixels, so that its L1 path can be solved.
        has_filters: whether it trains convolutions from scratch, which Muon is for.
        has_foreign_layers: whether layers that fitgap did not choose set their own precision, and
            may use operations that XLA lacks.
        takes_any_size: whether it suits smaller images as well as it does its usual ones.
        feature_layer: the layer whose output feeds a head, if only that head is explained.
        larger: what to try if it cannot fit its training images.
    """

    name: ClassVar[str]
    defaults: ClassVar[Defaults]
    is_heavy: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False
    has_filters: ClassVar[bool] = False
    has_foreign_layers: ClassVar[bool] = False
    takes_any_size: ClassVar[bool] = False
    feature_layer: ClassVar[str | None] = None
    larger: ClassVar[tuple[str, ...]] = ("--model cnn", "--model pretrained")

    image_shape: tuple[int, int]
    class_count: int
    activation: str = "relu"

    @classmethod
    def check(cls, options: Options) -> int | None:
        """Refuse options that do not suit the family.

        Returns the number of hidden layers, if each may be given a strength of its own.
        """
        return None

    @classmethod
    def count_widths(cls, options: Options, fewest: int) -> int:
        """Return how many `--widths` are in force, or refuse hidden layers that cannot learn."""
        if options.initializer == "zeros":
            raise ModelError("--initializer zeros suits only logistic: hidden units never learn.")
        if (
            count := len(cls.defaults.widths if options.widths is None else options.widths)
        ) < fewest:
            raise ModelError(f"--widths needs at least {fewest} for {cls.name}.")
        return count

    @classmethod
    def cached_backbone(cls, options: Options) -> str | None:
        """Return the backbone, if any, whose cached features stand in for the images."""
        return None

    @classmethod
    @abstractmethod
    def plan(cls, options: Options, problem: Problem) -> Self:
        """Return the network that the options call for, or refuse the problem."""

    @property
    @abstractmethod
    def kernel_shapes(self) -> dict[str, Shape]:
        """The shape of each kernel that regularisers act on, by its layer's name."""

    @abstractmethod
    def connect(self, inputs: Tensor, wiring: "Wiring") -> Tensor:
        """Lead pixels from 0 to 255 through new layers, to `[n, logit_count]` outputs."""

    @property
    def dropout_sites(self) -> list[Shape]:
        """For each place where dropout may act, the shape of the kernel that it feeds."""
        return [*self.kernel_shapes.values()][-1:]

    @property
    def incoming_axes(self) -> list[Shape]:
        """For each kernel, the axes that hold one unit's incoming weights."""
        return [tuple(range(len(shape) - 1)) for shape in self.kernel_shapes.values()]

    @property
    def layer_names(self) -> list[str]:
        return [*self.kernel_shapes]

    @property
    def hidden_layers(self) -> list[str]:
        """The layers whose pre-activations can be explained."""
        return self.layer_names[:-1]

    @property
    def logit_count(self) -> int:
        """The number of outputs. Two classes share one, as in textbook logistic regression."""
        return 1 if self.class_count == 2 else self.class_count

    @property
    def parameter_count(self) -> int:
        return sum(math.prod(shape) + shape[-1] for shape in self.kernel_shapes.values())

    @property
    def multiplications(self) -> int:
        """About how many it takes to classify one image, for weighing the work of a run."""
        return self.parameter_count + (_PER_PIXEL * self.working_pixels if self.is_heavy else 0)

    @property
    def working_pixels(self) -> int:
        """About how large an image is inside the saved model, for sizing batches."""
        return math.prod(self.image_shape)

    @property
    def is_anchored(self) -> bool:
        """Whether L2 pulls the weights named `backbone/` to where they began, and not to zero."""
        return False

    def describe(self) -> str:
        """Return a few words on the network, for a banner."""
        return f"{self.name}, {self.parameter_count:,} parameters"

    def dropout_rates(self, highest: float) -> tuple[float, ...]:
        """Return a rate for each site, in proportion to the size of the kernel that it feeds.

        A layer of only a few units gets none while a wider one can take it: it has too few to
        spare. Nor does one whose rate would be too slight to repay the cost of its masks.
        """
        # Before a convolution a unit is one filter at one position, so there are always many.
        is_wide = [len(shape) > 2 or shape[0] >= FEW_UNITS for shape in self.dropout_sites]
        sizes = [
            math.prod(shape) if wide or not any(is_wide) else 0
            for shape, wide in zip(self.dropout_sites, is_wide, strict=True)
        ]
        shares = (size / max(sizes) for size in sizes)
        return tuple(highest * share if share >= _SLIGHT else 0.0 for share in shares)

    def starting_weights(self, initializer: str | None, seed: int, images: np.ndarray) -> Weights:
        """Draw the weights that do not start at a constant. `images` is a training sample."""
        from fitgap.models.initializers import draw_kernel

        # From Glorot's smaller start, L2 can empty a ReLU network before it has learnt anything.
        hidden = "he" if self.activation == "relu" else "glorot"
        random, weights = np.random.default_rng(seed), {}
        for name, shape in self.kernel_shapes.items():
            kind = initializer or ("glorot" if name == "output" else hidden)
            weights[f"{name}/kernel"] = draw_kernel(kind, shape, random)
        return weights

    def variables(self, model: Any) -> Weights:
        """Return all that a connected model learns, under the same names in every copy of it."""
        return {
            f"{layer.name}/{variable.name}": variable
            for layer in model.layers
            if self.owns_layer(layer)
            for variable in layer.weights
        }

    def owns_layer(self, layer: Any) -> bool:
        """Say whether a layer's weights change from one run to another."""
        return bool(layer.trainable_weights)

    def taps(self, layer: Any, inputs: Tensor, outputs: Tensor) -> dict[str, Tensor]:
        """Name the values at a layer of the saved model by which its answers are explained.

        The "embedding" is what the last layer sees. A backbone also gives its "patches".
        """
        if layer.name == "probabilities":
            return {"logits": inputs, "probabilities": outputs}
        return {"embedding": inputs} if layer.name == "output" else {}

    def kernels(self, weights: Weights) -> Weights:
        """Pick the kernels out of some weights, by layer name."""
        return {name: weights[f"{name}/kernel"] for name in self.layer_names}

    def as_built(self, weights: Weights) -> Self:
        """Return it with whatever could not be known until its layers were made."""
        return self

    def as_explained(self, saved_network: Path) -> "Architecture":
        """Return the part that `explain` measures. A run keeps any `--network` at that path."""
        return self

    def backbone_revisions(self) -> dict[str, str | None]:
        """Return the hub's commit for each backbone in it, or None for one in a folder."""
        return {}

    def register_layers(self) -> None:  # noqa: B027
        """Import whatever Keras needs in order to load its saved model."""
