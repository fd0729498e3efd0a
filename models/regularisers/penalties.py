"""L2 and L1, and the `kernel_regularizer` that adds them to the loss."""

from collections.abc import Mapping

import keras
from keras import ops

from fitgap.models.regularisers.rules import Hyperparameter, Penalty, Step, StepRule
from fitgap.models.values import Tensor


class L2(Penalty):
    name = "l2"

    def cost(self, kernel: Tensor) -> Tensor:
        return ops.sum(kernel * kernel)


class L1(Penalty, StepRule):
    """It reports its cost but passes no gradient. A proximal step applies it, for exact zeros."""

    name = "l1"

    def cost(self, kernel: Tensor) -> Tensor:
        return ops.sum(ops.abs(ops.stop_gradient(kernel)))

    def after_step(self, kernel: Tensor, strength: Tensor, step: Step) -> Tensor:
        threshold = strength * step.size()
        return kernel - ops.minimum(ops.maximum(kernel, -threshold), threshold)


class TunableL1L2(keras.regularizers.L1L2):
    """Keras's L1L2, with factors that can change while a compiled step stays the same.

    Args:
        factors: for each penalty that is ever on. Any other costs nothing.
        anchor: what the kernel is pulled towards, if not zero.

    Attributes:
        also: a regulariser that the kernel had already.
    """

    def __init__(self, factors: Mapping[Penalty, Hyperparameter], anchor: Tensor = None) -> None:
        self.factors, self.anchor = factors, anchor
        self.also: keras.Regularizer | None = None

    @property
    def l1(self) -> float:
        return sum(float(factor) for rule, factor in self.factors.items() if rule.name == "l1")

    @property
    def l2(self) -> float:
        return sum(float(factor) for rule, factor in self.factors.items() if rule.name == "l2")

    def __call__(self, kernel: Tensor) -> Tensor:
        penalty = ops.zeros(()) if self.also is None else self.also(kernel)
        distance = kernel if self.anchor is None else kernel - self.anchor
        for rule, factor in self.factors.items():
            penalty += factor.value * rule.cost(distance)
        return penalty
