"""How to train: the network, its regularisers, the augmentation and the optimiser."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fitgap.errors import FitgapError
from fitgap.settings.checks import Checked, Count, Natural, OneOf, Positive, option
from fitgap.settings.strengths import (
    AUGMENTATIONS,
    MIRRORS,
    REGULARISERS,
    STRENGTHS,
    Augmentations,
    Regularisers,
)

AUTO_MODEL = "auto"  # which only tune has, and settles before anything is planned
Regulariser = Annotated[str, OneOf(REGULARISERS)]
Augmentation = Annotated[str, OneOf(AUGMENTATIONS)]


@dataclass(frozen=True, kw_only=True)
class Network(Checked):
    topic = "network"

    model: Literal["logistic", "mlp", "cnn", "fastnet", "pretrained"] = "cnn"
    """The network."""
    network: str | None = None
    """A .keras file of your own instead. Its frozen layers keep their weights."""
    unfrozen: Literal["keep", "reset"] | None = None
    """--network: whether trainable layers below its Dense head start from the file's weights."""
    widths: tuple[Count, ...] | None = None
    """mlp: units (256,64). cnn: filters, then a dense layer (32,64,128,128). fastnet: filters."""
    activation: Literal["relu", "tanh"] = "relu"
    """Activation of the hidden layers."""
    initializer: Literal["he", "glorot", "zeros"] | None = None
    """How kernels start. Default: he before a ReLU, else glorot."""
    backbone: str | None = None
    """pretrained: dinov2-small (default), efficientnet-b0, resnet18, a hub name or a folder."""
    fine_tune: bool = False
    """pretrained: train the backbone too, at a hundredth of the rate."""
    l2_towards: Literal["pretrained", "zero"] | None = None
    """Fine-tuning: where L2 pulls the backbone's weights. Default: pretrained."""
    views: Count | None = None
    """Frozen backbone: augmented views of each image. With --augment: 3, or 1 past 1,250."""


@dataclass(frozen=True, kw_only=True)
class Optimisation(Checked):
    topic = "optimiser"

    optimizer: Literal["adam", "sgd", "muon"] | None = None
    """Default: muon for fastnet, else adam. sgd has no momentum."""
    learning_rate: Positive | None = None
    """Default: the model's, such as 0.001 for cnn."""
    schedule: Literal["constant", "linear"] | None = None
    """linear takes the rate down to zero: the default for fastnet and for fine-tuning."""
    batch_size: Count = 32
    """An epoch is cut into equal batches of at most this many images."""
    epochs: Count | None = None
    """The longest run. Default: the model's. For cnn, 30 epochs or 600 steps if that is more."""
    early_stop: bool = True
    """Stop once the dev loss no longer falls, and keep the best weights."""
    patience: Count = 150
    """Steps without a better dev loss before stopping (at least 3 epochs)."""
    min_steps: Natural = 300
    """Steps before which a run is never stopped."""
    class_weights: bool = False
    """Weigh each class equally in the training loss."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """Arithmetic during training. Weights and the export are always float32."""


@dataclass(frozen=True, kw_only=True)
class Recipe(Optimisation, Augmentations, Regularisers, Network):
    """All that decides how a network is trained. Its model family checks what is particular."""

    reg: tuple[Regulariser, ...] = ("l2", "dropout")
    """Regularisers: a comma list, or none."""
    augment: tuple[Augmentation, ...] = ("flip", "zoom")
    """Augmentations: a comma list, or none."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_each_option_has_an_effect()
        for name in ("l2", "l1"):
            if self.is_given(name) and self.is_given(f"{name}_lambda"):
                raise FitgapError(f"Give --{name} or --{name}-lambda, not both.")
        if len(flips := [name for name in MIRRORS if name in self.augment]) > 1:
            raise FitgapError(f"Give {flips[0]} or {flips[1]} in --augment, not both.")

    @property
    def amounts(self) -> dict[str, float]:
        """The strength of each augmentation that is on, where a flip's is 1."""
        names = (name.removeprefix("auto-").replace("-", "_") for name in self.augment)
        amounts = {name: float(self.strength(name)) if name in STRENGTHS else 1.0 for name in names}
        return {name: amount for name, amount in amounts.items() if amount}

    def strength(self, name: str) -> Any:
        """Return the given or declared value of a strength, or 0 if it is switched off."""
        if not self.is_on(name):
            return 0.0
        return getattr(self, name) if self.is_given(name) else STRENGTHS[name].default

    def is_on(self, name: str) -> bool:
        """Say whether `reg` or `augment` switches a strength on."""
        return STRENGTHS[name].switch in getattr(self, STRENGTHS[name].listed_in)

    def is_given(self, name: str) -> bool:
        """Say whether the user chose a value for a setting that has none by default."""
        return getattr(self, name) is not None

    def _check_each_option_has_an_effect(self) -> None:
        for name, strength in STRENGTHS.items():
            if getattr(self, name) not in (None, 0, (0,)) and not self.is_on(name):
                remedy = f"add {strength.switch} to --{strength.listed_in}"
                raise FitgapError(f"{option(name)} has no effect: {remedy}.")
        for name in ("model", "widths", "activation", "initializer", "precision"):
            if self.network and getattr(self, name) not in (getattr(Recipe, name), AUTO_MODEL):
                raise FitgapError(f"{option(name)} has no effect: --network brings its own.")
        pretrained = self.model in ("pretrained", AUTO_MODEL) and not self.network
        for name, has_it, need in (
            ("unfrozen", self.network, "--network"),
            ("backbone", pretrained, "--model pretrained"),
            ("fine_tune", pretrained, "--model pretrained"),
            ("l2_towards", self.fine_tune, "--fine-tune"),
            ("views", pretrained and not self.fine_tune, "--model pretrained, without --fine-tune"),
        ):
            if getattr(self, name) and not has_it:
                raise FitgapError(f"{option(name)} has no effect: it needs {need}.")
