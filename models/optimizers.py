"""Optimisers that also apply the regularisers which act on a step, not on the loss."""

from collections.abc import Collection, Sequence
from typing import Any

import keras
from keras import ops

from fitgap.models.strengths import Strengths
from fitgap.models.tunable import Tensor


class KernelRules(keras.optimizers.Optimizer):
    """Adds decoupled decay, L1's proximal step and max-norm to each update of a kernel.

    The strengths are the optimiser's own variables: on JAX it can see no others.

    Args:
        kernels: the weights that the rules apply to. Biases are never among them.
        planned: every set of strengths that it will be tuned to. Unused rules are left out.
    """

    def __init__(
        self, kernels: Sequence[keras.Variable], planned: Collection[Strengths], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._kernel_numbers = {self._var_key(kernel): i for i, kernel in enumerate(kernels)}
        self._decays = any(plan.weight_decay for plan in planned)
        self._shrinks = any(any(plan.l1) for plan in planned)
        self._limits = any(plan.max_norm for plan in planned)
        self._decay = self.add_variable((), name="decay")
        self._l1 = self.add_variable((len(kernels),), name="l1")
        self._max_norm = self.add_variable((), name="max_norm")

    def tune(self, strengths: Strengths, learning_rate: float) -> None:
        self.learning_rate = float(learning_rate)
        self._decay.assign(float(strengths.weight_decay))
        self._l1.assign([float(factor) for factor in strengths.l1])
        self._max_norm.assign(float(strengths.max_norm) or float("inf"))

    def step_size(self, variable: Any, learning_rate: Tensor) -> Tensor:
        """How far a unit of gradient moves each weight of `variable`."""
        return learning_rate

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        number = self._kernel_numbers.get(self._var_key(variable))
        if number is not None and self._decays:
            self.assign(variable, variable * (1 - learning_rate * self._decay))
        super().update_step(gradient, variable, learning_rate)
        if number is not None and self._shrinks:
            threshold = self._l1[number] * self.step_size(variable, learning_rate)
            # Soft thresholding: whatever lies within the threshold becomes exactly zero.
            self.assign_sub(variable, ops.minimum(ops.maximum(variable, -threshold), threshold))
        if number is not None and self._limits:
            incoming = tuple(range(len(variable.shape) - 1))
            norms = ops.sqrt(ops.sum(ops.square(variable), axis=incoming))
            self.assign(variable, variable * ops.minimum(1.0, self._max_norm / norms))


class SGD(KernelRules, keras.optimizers.SGD):
    pass


class Adam(KernelRules, keras.optimizers.Adam):
    def step_size(self, variable: Any, learning_rate: Tensor) -> Tensor:
        steps = ops.cast(self.iterations + 1, "float32")
        bias_correction = ops.sqrt(1 - ops.power(self.beta_2, steps))
        velocity = self._velocities[self._get_variable_index(variable)]
        return learning_rate * bias_correction / (ops.sqrt(velocity) + self.epsilon)


OPTIMIZERS: dict[str, type[KernelRules]] = {"sgd": SGD, "adam": Adam}
