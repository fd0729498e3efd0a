"""The three places where a regulariser can act: on the loss, on a step, or on the labels.

A rule's `name` is that of its strength in the settings. One compiled step serves every strength,
so a strength is a tensor, and at zero the rule must change nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import keras

from fitgap.models.values import Shape, Tensor


class Hyperparameter(keras.layers.Layer):
    """One float32 value that a compiled step reads afresh on every call.

    It is a layer because JAX bakes in, without a word, any variable that no layer tracks.
    """

    def __init__(self) -> None:
        super().__init__()
        self.value = self.add_weight((), "zeros", dtype="float32", trainable=False, autocast=False)
        self.built = True

    def __float__(self) -> float:
        return float(self.value.numpy())

    def assign(self, value: float) -> None:
        self.value.assign(float(value))


class Step(NamedTuple):
    """One update of a kernel.

    Attributes:
        size: gives how far a unit of gradient has just moved each weight.
        incoming_axes: the kernel's axes that hold one unit's incoming weights.
    """

    learning_rate: Tensor
    size: Callable[[], Tensor]
    incoming_axes: Shape


class Penalty(ABC):
    name: ClassVar[str]

    @abstractmethod
    def cost(self, kernel: Tensor) -> Tensor:
        """Return what a kernel adds to the loss at a strength of 1."""


class StepRule:
    name: ClassVar[str]

    def before_step(self, kernel: Tensor, strength: Tensor, step: Step) -> Tensor:
        """Return the kernel that the optimiser starts from."""
        return kernel

    def after_step(self, kernel: Tensor, strength: Tensor, step: Step) -> Tensor:
        """Return what the kernel becomes once the optimiser has moved it."""
        return kernel


class LabelRule(ABC):
    name: ClassVar[str]

    @abstractmethod
    def targets(self, one_hot: Tensor, strength: Tensor) -> Tensor:
        """Return the `[n, classes]` targets to train on."""
