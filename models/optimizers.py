"""Optimisers that also apply the regularisers which act on a step, not on the loss."""

from collections.abc import Collection, Sequence
from typing import Any

import keras
from keras import ops

from fitgap.models.muon import FilterMuon
from fitgap.models.strengths import Strengths
from fitgap.models.tunable import Tensor

BACKBONE_SHARE = 0.01  # of the rate, when fine-tuning
_RISE = 0.05  # the share of an annealed run in which the rate climbs


class KernelRules(keras.optimizers.Optimizer):
    """Adds decoupled decay, L1's proximal step and max-norm to each update of a kernel.

    The strengths are the optimiser's own variables: on JAX it can see no others.

    Args:
        kernels: the weights that the rules apply to. Biases are never among them.
        planned: every set of strengths that it will be tuned to. Unused rules are left out.
        pretrained: the weights that learn at `BACKBONE_SHARE` of the rate.
        precision: the type of any matrix products.
        incoming_axes: for each kernel, the axes over which max-norm is taken.
    """

    def __init__(
        self,
        kernels: Sequence[keras.Variable],
        planned: Collection[Strengths],
        pretrained: Sequence[keras.Variable] = (),
        precision: str = "float32",
        incoming_axes: Sequence[tuple[int, ...]] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.precision, self._incoming_axes = precision, incoming_axes
        self._kernel_numbers = {self._var_key(kernel): i for i, kernel in enumerate(kernels)}
        self._pretrained = {self._var_key(variable) for variable in pretrained}
        self._decays = any(plan.weight_decay for plan in planned)
        self._shrinks = any(any(plan.l1) for plan in planned)
        self._limits = any(plan.max_norm for plan in planned)
        self._decay = self.add_variable((), name="decay")
        self._l1 = self.add_variable((len(kernels),), name="l1")
        self._max_norm = self.add_variable((), name="max_norm")
        self._annealed_steps = self.add_variable((), name="annealed_steps")

    def tune(self, strengths: Strengths, learning_rate: float, annealed_steps: int = 0) -> None:
        """With `annealed_steps`, the rate climbs and then falls in a line to zero at that step."""
        self.learning_rate = float(learning_rate)
        self._annealed_steps.assign(float(annealed_steps))
        self._decay.assign(float(strengths.weight_decay))
        self._l1.assign([float(factor) for factor in strengths.l1])
        self._max_norm.assign(float(strengths.max_norm) or float("inf"))

    def scheduled_share(self) -> Tensor:
        done = (ops.cast(self.iterations, "float32") + 0.5) / ops.maximum(self._annealed_steps, 1)
        share = ops.minimum(done / _RISE, (1 - done) / (1 - _RISE))
        return ops.where(self._annealed_steps > 0, share, 1.0)

    def step_size(self, variable: Any, learning_rate: Tensor) -> Tensor:
        """How far a unit of gradient moves each weight of `variable`."""
        return learning_rate

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        number = self._kernel_numbers.get(self._var_key(variable))
        learning_rate = learning_rate * self.scheduled_share()
        if self._var_key(variable) in self._pretrained:
            learning_rate = learning_rate * BACKBONE_SHARE
        if number is not None and self._decays:
            self.assign(variable, variable * (1 - learning_rate * self._decay))
        super().update_step(gradient, variable, learning_rate)
        if number is not None and self._shrinks:
            threshold = self._l1[number] * self.step_size(variable, learning_rate)
            # Soft thresholding: whatever lies within the threshold becomes exactly zero.
            self.assign_sub(variable, ops.minimum(ops.maximum(variable, -threshold), threshold))
        if number is not None and self._limits:
            incoming = tuple(self._incoming_axes[number])
            norms = ops.sqrt(ops.sum(ops.square(variable), axis=incoming, keepdims=True))
            self.assign(variable, variable * ops.minimum(1.0, self._max_norm / norms))


class SGD(KernelRules, keras.optimizers.SGD):
    pass


class Adam(KernelRules, keras.optimizers.Adam):
    def step_size(self, variable: Any, learning_rate: Tensor) -> Tensor:
        steps = ops.cast(self.iterations + 1, "float32")
        bias_correction = ops.sqrt(1 - ops.power(self.beta_2, steps))
        velocity = self._velocities[self._get_variable_index(variable)]
        return learning_rate * bias_correction / (ops.sqrt(velocity) + self.epsilon)


class Muon(Adam, FilterMuon):
    def step_size(self, variable: Any, learning_rate: Tensor) -> Tensor:
        if len(variable.shape) == 4:
            return self.filter_step_size(variable, learning_rate)
        return super().step_size(variable, self.adam_rate(variable, learning_rate))


OPTIMIZERS: dict[str, type[KernelRules]] = {"sgd": SGD, "adam": Adam, "muon": Muon}
