"""How to train: the network, its regularisers, the augmentation and the optimiser."""

from dataclasses import dataclass
from typing import Any, Literal

from fitgap.errors import FitgapError
from fitgap.settings.checks import Checked, Count, Fraction, Natural, Positive, Strength, option

Regulariser = Literal["l2", "l1", "dropout", "max-norm"]
Augmentation = Literal["flip", "vertical-flip", "zoom", "shift"]

# The list that switches each strength on, and the name that it has there.
SWITCHES = {
    "l2": ("reg", "l2"),
    "l2_lambda": ("reg", "l2"),
    "l1": ("reg", "l1"),
    "l1_lambda": ("reg", "l1"),
    "dropout": ("reg", "dropout"),
    "max_norm": ("reg", "max-norm"),
    "zoom": ("augment", "zoom"),
    "shift": ("augment", "shift"),
}

# Unset strengths are None, so that one given without its switch can be refused, not ignored.
DEFAULT_STRENGTHS = {
    "dropout": (0.5,),
    "max_norm": 1.0,
    "zoom": 0.3,
    "shift": 0.1,
}
# A penalty's default lambda, so that it weakens as the set grows, and the cap on its factor.
DEFAULT_PENALTIES = {"l2": (5.0, 2e-2), "l1": (0.08, 3e-4)}
DEFAULT_WIDTHS = {"logistic": (), "mlp": (256, 64), "cnn": (32, 64, 128, 128)}
DEFAULT_LEARNING_RATES = {"logistic": 1e-4, "mlp": 3e-4, "cnn": 1e-3}


@dataclass(frozen=True, kw_only=True)
class Recipe(Checked):
    model: Literal["logistic", "mlp", "cnn"] = "cnn"
    """The network."""
    widths: tuple[Count, ...] | None = None
    """Hidden layers. mlp: units (256,64). cnn: filters, then one dense layer (32,64,128,128)."""
    activation: Literal["relu", "tanh"] = "relu"
    """Activation of the hidden layers."""
    initializer: Literal["he", "glorot", "zeros"] | None = None
    """How kernels start. Default: he before a ReLU, else glorot."""

    reg: tuple[Regulariser, ...] = ("l2", "dropout")
    """Regularisers: a comma list, or none."""
    l2: tuple[Strength, ...] | None = None
    """Keras's factor on sum(w^2): one for all layers, or one for each."""
    l2_lambda: tuple[Strength, ...] | None = None
    """L2 as the textbook lambda instead: the factor is lambda / 2m for m images. Default: 5."""
    l1: tuple[Strength, ...] | None = None
    """Keras's factor on sum(|w|): one for all layers, or one for each."""
    l1_lambda: tuple[Strength, ...] | None = None
    """L1 as the textbook lambda instead. Default: 0.08."""
    dropout: tuple[Fraction, ...] | None = None
    """The highest rate, with the rest sized to match, or one per hidden layer. Default: 0.5."""
    max_norm: Positive | None = None
    """Limit on the norm of each unit's incoming weights. Default: 1."""
    weight_decay: Strength = 0.0
    """Decoupled decay: each step takes learning rate x this from every kernel weight."""

    augment: tuple[Augmentation, ...] = ("flip", "zoom")
    """Augmentations: a comma list, or none."""
    zoom: Fraction | None = None
    """Largest zoom in or out, as a share of the side. Default: 0.3."""
    shift: Fraction | None = None
    """Largest shift, as a share of the side. Default: 0.1."""

    optimizer: Literal["adam", "sgd"] = "adam"
    """Adam, or plain stochastic gradient descent."""
    learning_rate: Positive | None = None
    """Default: 0.001 for cnn, 0.0003 for mlp, 0.0001 for logistic."""
    batch_size: Count = 32
    """An epoch is cut into equal batches of at most this many images."""
    epochs: Count | None = None
    """The longest run. Default: 30 epochs or 600 steps, whichever is more."""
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
        self._check_strengths_are_used()
        self._check_layers()

    @property
    def hidden_widths(self) -> tuple[int, ...]:
        return DEFAULT_WIDTHS[self.model] if self.widths is None else self.widths

    @property
    def step_size(self) -> float:
        return self.learning_rate or DEFAULT_LEARNING_RATES[self.model]

    def strength(self, name: str) -> Any:
        """The value in force for a key of `DEFAULT_STRENGTHS`: None if it is switched off."""
        switch, member = SWITCHES[name]
        if member not in getattr(self, switch):
            return None
        return getattr(self, name) if self._is_given(name) else DEFAULT_STRENGTHS[name]

    def _is_given(self, name: str) -> bool:
        return getattr(self, name) is not None

    def _check_strengths_are_used(self) -> None:
        for name, (switch, member) in SWITCHES.items():
            in_use = self._is_given(name) and getattr(self, name) not in (0, (0,))
            if in_use and member not in getattr(self, switch):
                raise FitgapError(f"{option(name)} has no effect: add {member} to --{switch}.")
        for name in ("l2", "l1"):
            if self._is_given(name) and self._is_given(f"{name}_lambda"):
                raise FitgapError(f"Give --{name} or --{name}-lambda, not both.")

    def _check_layers(self) -> None:
        hidden = len(self.hidden_widths)
        if self.model == "logistic" and (hidden or any(self.dropout or ())):
            raise FitgapError("logistic has no hidden layer, so no --widths and no --dropout.")
        if self.model != "logistic" and self.initializer == "zeros":
            raise FitgapError("--initializer zeros suits only logistic: hidden units never learn.")
        if self.model != "logistic" and hidden < (fewest := 2 if self.model == "cnn" else 1):
            raise FitgapError(f"--widths needs at least {fewest} for {self.model}.")
        layer_counts = dict.fromkeys(("l2", "l2_lambda", "l1", "l1_lambda"), hidden + 1)
        for name, layers in {**layer_counts, "dropout": hidden}.items():
            values = getattr(self, name)
            if values is not None and len(values) not in (1, layers):
                raise FitgapError(
                    f"{option(name)} takes one value, or one for each of this "
                    f"{self.model}'s {layers} layers, not {len(values)}."
                )
