"""Connects an architecture's layers, and makes of them the network that trains."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from fitgap.models import backbones, fastnet, own, plain
from fitgap.models.architecture import Architecture, Weights
from fitgap.models.strengths import Strengths
from fitgap.models.tunable import Dial, Tensor, TunableDropout, TunableL1L2
from fitgap.models.wiring import Parts


class TunableNetwork(layers.Layer):
    """Pixels in 0 to 255 to float32 logits `[n, classes]`, with strengths set at run time.

    With a frozen backbone it is only the head, and takes features shaped `[n, 1, 1, features]`.

    Args:
        planned: every set of strengths that it will be tuned to. A regulariser that is off in
            all of them is left out, and costs nothing.

    Attributes:
        architecture: as given, with the feature count of a backbone filled in.
        state: all that is learnt, by name.
    """

    def __init__(
        self, architecture: Architecture, planned: Collection[Strengths], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs, autocast=False)
        self.architecture = architecture
        self.l1, self.l2 = (
            {str(i): Dial() for i in _ever_on([getattr(plan, kind) for plan in planned])}
            for kind in ("l1", "l2")
        )
        self.dropouts = {
            str(i): TunableDropout(dtype=self.dtype_policy)
            for i in _ever_on([plan.dropout for plan in planned])
        }
        frozen = architecture.frozen_backbone
        shape = (1, 1, frozen.feature_count) if frozen else (*architecture.image_shape, 3)
        inputs = keras.Input(shape, dtype="float32")
        parts = Parts({}, self.dropouts, self.dtype_policy, stock=False)
        self.body = keras.Model(inputs, connect(architecture, inputs, parts))
        self.state = named_variables(self.body, architecture)
        self._as_built = self.snapshot()
        if backbone := architecture.backbone:
            found = replace(backbone, feature_count=self.kernels[-1].shape[0])
            self.architecture = replace(architecture, backbone=found)
        for index, kernel in enumerate(self.kernels):
            if any(dials := (self.l1.get(str(index)), self.l2.get(str(index)))):
                kernel.regularizer = TunableL1L2(*dials, also=kernel.regularizer)
        if self.backbone_weights and self.l2:
            self._penalise_backbone(any(plan.towards_pretrained for plan in planned))
        self.built = True

    @property
    def kernels(self) -> list[keras.Variable]:
        return [self.state[f"{name}/kernel"] for name in self.architecture.layer_names]

    @property
    def backbone_weights(self) -> list[keras.Variable]:
        return [v for name, v in self.state.items() if name.startswith("backbone/")]

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        return self.body(ops.cast(inputs, "float32"), training=training)

    def twin(self, dtype: str) -> "TunableNetwork":
        """Another like it, with its own weights and no regularisers."""
        return TunableNetwork(self.architecture, planned=[], dtype=dtype)

    def start_afresh(self, initializer: str | None, seed: int, images: np.ndarray) -> None:
        """`images` is a sample of the training inputs."""
        if network := self.architecture.own:
            self.restore(own.starting_weights(network, self.architecture.image_shape, seed))
            return
        if self.architecture.backbone:
            initializer = initializer or "zeros"  # a random head would distort the backbone
        weights = plain.random_kernels(self.architecture, initializer, seed)
        if self.architecture.is_fast:
            weights = fastnet.starting_weights(self.architecture, weights, images)
        self.restore({**self._as_built, **weights})

    def tune(self, strengths: Strengths) -> None:
        dropout_dials = {index: layer.dial for index, layer in self.dropouts.items()}
        for dials, values in (
            (self.l1, strengths.l1),
            (self.l2, strengths.l2),
            (dropout_dials, strengths.dropout),
        ):
            for index, value in enumerate(values):
                if value or str(index) in dials:
                    dials[str(index)].value.assign(float(value))

    def penalty(self) -> float:
        dials = (*self.l1.values(), *self.l2.values())
        return float(sum(self.losses)) if any(dial.value.numpy() for dial in dials) else 0.0

    def reseed(self, seed: int) -> None:
        """No two layers share their masks, and none depends on which others exist."""
        ours = {id(layer.seed_generator.state) for layer in self.dropouts.values()}
        states = (v for v in self.body.variables if v.name == "seed_generator_state")
        for number, state in enumerate(state for state in states if id(state) not in ours):
            state.assign([int(np.random.default_rng([seed, number, 1]).integers(2**30)), 0])
        for index, layer in self.dropouts.items():
            own_seed = np.random.default_rng([seed, int(index)]).integers(2**30)
            layer.seed_generator.state.assign([int(own_seed), 0])

    def snapshot(self) -> Weights:
        return values_of(self.state)

    def restore(self, weights: Weights) -> None:
        for name, variable in self.state.items():
            variable.assign(weights[name])

    def _penalise_backbone(self, towards_pretrained: bool) -> None:
        """The backbone's kernels share the head's L2."""
        self.anchors = []
        for kernel in self.backbone_weights:
            if kernel.name.endswith("kernel"):
                anchor = None
                if towards_pretrained:
                    anchor = keras.Variable(kernel.numpy(), trainable=False, autocast=False)
                    self.anchors.append(anchor)
                kernel.regularizer = TunableL1L2(None, self.l2["0"], anchor)


def named_variables(model: keras.Model, architecture: Architecture) -> dict[str, keras.Variable]:
    """The same names find the same weights in the training network and in the stock model."""
    if architecture.own:
        return own.variables(model)
    names = (*architecture.layer_names, "whiten")
    found = {
        f"{layer.name}/{variable.name}": variable
        for layer in model.layers
        if layer.name.removesuffix("_norm") in names
        for variable in layer.weights
    }
    if architecture.backbone and architecture.backbone.fine_tuned:
        tuned = model.get_layer("backbone").trainable_weights
        found |= {f"backbone/{number}": variable for number, variable in enumerate(tuned)}
    return found


def values_of(variables: dict[str, keras.Variable]) -> Weights:
    return {name: np.array(ops.convert_to_numpy(v)) for name, v in variables.items()}


def _ever_on(plans: list[tuple[float, ...]]) -> list[int]:
    return np.flatnonzero(np.any(plans, axis=0)).tolist()


def connect(architecture: Architecture, inputs: Tensor, parts: Parts) -> Tensor:
    """Lead `inputs` through new layers, to logits `[n, classes]`."""
    if architecture.own:
        logits = own.logits(architecture.own, ops.cast(inputs, "float32"), parts)
    else:
        options = parts.for_layer("output") | {"dtype": "float32"}
        logits = layers.Dense(architecture.logit_count, **options)(
            _hidden(architecture, inputs, parts)
        )
    # The softmax of (0, z) is the sigmoid of z, so two classes need no other special case.
    return ops.pad(logits, [[0, 0], [1, 0]]) if logits.shape[1] == 1 else logits


def _hidden(architecture: Architecture, inputs: Tensor, parts: Parts) -> Tensor:
    if backbone := architecture.backbone:
        whole = parts.stock or backbone.fine_tuned
        x = backbones.features(backbone.name, inputs, parts.dtype) if whole else parts.flat(inputs)
        return parts.drop(0, x)
    return (fastnet if architecture.is_fast else plain).hidden_layers(architecture, inputs, parts)
