"""How to train: the network, its regularisers, the augmentation and the optimiser."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from fitgap.settings.checks import (
    Checked,
    Count,
    Fraction,
    Natural,
    Positive,
    Range,
    Strength,
)
from fitgap.settings.conflicts import check_recipe
from fitgap.settings.models import BACKBONES, FINE_TUNING, MODELS, ModelDefaults
from fitgap.settings.switches import DEFAULT_STRENGTHS, SWITCHES, Augmentation, Regulariser

Degrees = Annotated[float, Range("from 0 to 180", lambda value: 0 <= value <= 180)]


@dataclass(frozen=True, kw_only=True)
class Recipe(Checked):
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
    """Frozen backbone: augmented views of each image. Default: 3, or 1 past 1,250 images."""

    reg: tuple[Regulariser, ...] = ("l2", "dropout")
    """Regularisers: a comma list, or none."""
    l2: tuple[Strength, ...] | None = None
    """Keras's factor on sum(w^2): one for all layers, or one for each."""
    l2_lambda: tuple[Strength, ...] | None = None
    """L2 as the textbook lambda: the factor is lambda / 2m for m images. cnn's default: 5."""
    l1: tuple[Strength, ...] | None = None
    """Keras's factor on sum(|w|): one for all layers, or one for each."""
    l1_lambda: tuple[Strength, ...] | None = None
    """L1 as the textbook lambda instead. cnn's default: 0.08."""
    dropout: tuple[Fraction, ...] | None = None
    """The highest rate, with the rest sized to match, or one per hidden layer. Default: 0.5."""
    max_norm: Positive | None = None
    """Limit on the norm of each unit's incoming weights. Default: 1."""
    weight_decay: Strength = 0.0
    """Decoupled decay: each step takes learning rate x this from every kernel weight."""
    label_smoothing: Fraction | None = None
    """Share of each label that is spread over all the classes. Default: 0.1."""
    weight_average: Fraction | None = None
    """Keep the average of the weights over about this last share of the steps. Default: 0.1."""

    augment: tuple[Augmentation, ...] = ("flip", "zoom")
    """Augmentations: a comma list, or none."""
    zoom: Fraction | None = None
    """Largest zoom in or out, as a share of the side. Default: 0.3."""
    shift: Fraction | None = None
    """Largest shift, as a share of the side. Default: 0.1."""
    rotate: Degrees | None = None
    """Largest rotation either way, in degrees. Default: 15."""
    jitter: Fraction | None = None
    """Largest change of brightness, contrast and saturation. Default: 0.3."""
    cutout: Fraction | None = None
    """Side of the box that is erased, as a share of the image's. Default: 0.4."""
    mixup: Fraction | None = None
    """Largest share of another image that is blended in. Default: 0.3."""
    cutmix: Fraction | None = None
    """Largest share of the area that is pasted from another image. Default: 0.5."""
    test_flips: bool = False
    """Answer with the average over each image and its mirror image, in the export too."""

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

    def __post_init__(self) -> None:
        super().__post_init__()
        check_recipe(self)

    @property
    def defaults(self) -> ModelDefaults:
        return FINE_TUNING if self.fine_tune else MODELS[self.model]

    @property
    def model_name(self) -> str:
        return "network" if self.network else self.model

    @property
    def usual_side(self) -> int:
        return self.defaults.side

    @property
    def backbone_name(self) -> str:
        name = self.backbone or next(iter(BACKBONES))
        if self.backbone and (folder := Path(name).expanduser()).is_dir():
            return str(folder.resolve())
        return BACKBONES.get(name, name.removeprefix("hf://"))

    @property
    def is_frozen(self) -> bool:
        return self.model == "pretrained" and not self.fine_tune

    @property
    def is_heavy(self) -> bool:
        """Whether a step's time goes on large products."""
        return self.model in ("cnn", "fastnet") or self.fine_tune

    @property
    def chosen_precision(self) -> str:
        """A user's own layers keep their own."""
        return "float32" if self.network else self.precision

    @property
    def amounts(self) -> dict[str, float]:
        """Each augmentation that is on, and its strength. A flip's is 1."""
        names = (name.removeprefix("auto-").replace("-", "_") for name in self.augment)
        amounts = {name: float(self.strength(name)) if name in SWITCHES else 1.0 for name in names}
        return {name: amount for name, amount in amounts.items() if amount}

    def can_use(self, regulariser: str) -> bool:
        return (regulariser, self.model) != ("dropout", "logistic")

    def is_cached(self, augmentation: str) -> bool:
        """Whether it goes into a frozen backbone's features, and not into the training step."""
        return self.is_frozen and augmentation != "mixup"

    def chosen(self, name: str) -> Any:
        """A setting whose default depends on the model."""
        value = getattr(self, name)
        if name == "learning_rate" and value is None and self.optimizer:
            # Muon's rate is an angle, on another scale than the others'.
            like = "fastnet" if self.optimizer == "muon" else "cnn"
            if (self.optimizer == "muon") != (self.defaults.optimizer == "muon"):
                return MODELS[like].learning_rate
        return getattr(self.defaults, name) if value is None else value

    def strength(self, name: str) -> Any:
        """The value in force for a key of `DEFAULT_STRENGTHS`: None if it is switched off."""
        switch, member = SWITCHES[name]
        if member not in getattr(self, switch):
            return None
        return getattr(self, name) if self.is_given(name) else DEFAULT_STRENGTHS[name]

    def is_given(self, name: str) -> bool:
        return getattr(self, name) is not None
