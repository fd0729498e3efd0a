"""The network that trains: an architecture's layers, with regularisers that can be retuned."""

from collections.abc import Collection
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from fitgap.models.architecture import Architecture
from fitgap.models.regularisers import RULES
from fitgap.models.regularisers.dropout import TunableDropout
from fitgap.models.regularisers.penalties import TunableL1L2
from fitgap.models.regularisers.rules import Hyperparameter, Penalty
from fitgap.models.values import Shape, Strengths, Tensor, Weights
from fitgap.models.wiring import Wiring

_PENALTIES = [rule for rule in RULES if isinstance(rule, Penalty)]


class TunableNetwork(layers.Layer):
    """Turns pixels from 0 to 255, or a frozen backbone's features, into float32 logits.

    Args:
        planned: every set of strengths that it will be tuned to. A regulariser that is off in
            all of them is left out, and costs nothing.
        input_shape: of one input, if that is not an image.

    Attributes:
        state: all that is learnt, by name.
    """

    def __init__(
        self,
        architecture: Architecture,
        planned: Collection[Strengths],
        input_shape: Shape | None = None,
        normalisation: type[layers.BatchNormalization] = layers.BatchNormalization,
        dropout: type[TunableDropout] = TunableDropout,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs, autocast=False)
        self.architecture, names = architecture, architecture.layer_names
        self.factors = {
            f"{rule.name}/{name}": Hyperparameter()
            for rule in _PENALTIES
            for name, factor in zip(names, _highest(planned, rule.name, len(names)), strict=True)
            if factor
        }
        rates = _highest(planned, "dropout", len(architecture.dropout_sites))
        dropouts = {
            site: dropout(rate, dtype=self.dtype_policy) for site, rate in enumerate(rates) if rate
        }
        self.dropouts = {str(site): layer for site, layer in dropouts.items()}
        penalties = {name: TunableL1L2(own) for name in names if (own := self._factors_of(name))}
        wiring = Wiring(False, self.dtype_policy, penalties, {}, dropouts, normalisation)
        inputs = keras.Input(input_shape or (*architecture.image_shape, 3), dtype="float32")
        self.body = keras.Model(inputs, wiring.logits(architecture, inputs))
        self.state = architecture.variables(self.body)
        self.architecture = architecture.as_built(self.state)
        self._as_built = values_of(self.state)
        for name, penalty in penalties.items():
            # A user's layer may take no kernel_regularizer, or have one already.
            if (kernel := self.state[f"{name}/kernel"]).regularizer is not penalty:
                kernel.regularizer, penalty.also = penalty, kernel.regularizer
        self._penalise_backbone()
        self.built = True

    @property
    def kernels(self) -> list[keras.Variable]:
        return [*self.architecture.kernels(self.state).values()]

    @property
    def backbone_weights(self) -> list[keras.Variable]:
        return [each for name, each in self.state.items() if name.startswith("backbone/")]

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        return self.body(ops.cast(inputs, "float32"), training=training)

    def in_float32(self) -> "TunableNetwork":
        """Return a network like it that computes as an export does, with weights of its own."""
        return TunableNetwork(self.architecture, [], self.body.input_shape[1:], dtype="float32")

    def start_afresh(self, initializer: str | None, seed: int, images: np.ndarray) -> None:
        """Put in starting weights. `images` is a sample of the training inputs."""
        self.restore(self._as_built | self.architecture.starting_weights(initializer, seed, images))

    def restore(self, weights: Weights) -> None:
        """Put in these weights."""
        for name, variable in self.state.items():
            variable.assign(weights[name])

    def tune(self, strengths: Strengths, seed: int = 0) -> None:
        """Set the strengths, and seed each layer's draws apart from all the others'."""
        names = self.architecture.layer_names
        for rule in _PENALTIES:
            for name, factor in zip(
                names, _highest([strengths], rule.name, len(names)), strict=True
            ):
                if factor or f"{rule.name}/{name}" in self.factors:
                    self.factors[f"{rule.name}/{name}"].assign(factor)
        ours = {id(layer.seed_generator.state) for layer in self.dropouts.values()}
        states = (each for each in self.body.variables if each.name == "seed_generator_state")
        for number, state in enumerate(state for state in states if id(state) not in ours):
            state.assign(_seed_state(seed, number, 1))
        for site, rate in enumerate(strengths["dropout"]):
            if rate or str(site) in self.dropouts:
                self.dropouts[str(site)].rate = rate
                self.dropouts[str(site)].seed_generator.state.assign(_seed_state(seed, site))

    def penalty(self) -> Tensor:
        """Return what the penalties add to the loss now."""
        is_on = sum((factor.value for factor in self.factors.values()), ops.zeros(())) > 0
        costs = (each.regularizer(each) for each in self.trainable_weights if each.regularizer)
        return ops.where(is_on, sum(costs, ops.zeros(())), 0.0)

    def _factors_of(self, layer: str) -> dict[Penalty, Hyperparameter]:
        keys = {rule: f"{rule.name}/{layer}" for rule in _PENALTIES}
        return {rule: self.factors[key] for rule, key in keys.items() if key in self.factors}

    def _penalise_backbone(self) -> None:
        """A backbone's kernels share the head's L2. Its layers are made by keras-hub."""
        l2 = {rule: each for rule, each in self._factors_of("output").items() if rule.name == "l2"}
        self.anchors = []
        for kernel in self.backbone_weights:
            if l2 and kernel.name.endswith("kernel"):
                anchor = None
                if self.architecture.is_anchored:
                    anchor = keras.Variable(kernel.numpy(), trainable=False, autocast=False)
                    self.anchors.append(anchor)
                kernel.regularizer = TunableL1L2(l2, anchor)


def values_of(variables: Weights) -> Weights:
    """Copy some variables or tensors to NumPy arrays."""
    return {name: np.array(ops.convert_to_numpy(each)) for name, each in variables.items()}


def _highest(planned: Collection[Strengths], name: str, count: int) -> list[float]:
    """The highest planned value of a strength, at each of `count` places."""
    values = [np.broadcast_to(strengths.get(name, 0.0), count) for strengths in planned]
    return np.max([np.zeros(count), *values], axis=0).tolist()


def _seed_state(*entropy: int) -> list[int]:
    return [int(np.random.default_rng(entropy).integers(2**30)), 0]
