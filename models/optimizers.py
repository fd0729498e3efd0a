"""SGD, Adam and Muon, which also apply the regularisers that act on a step."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from fitgap.models.keras_internals import moments, variable_index
from fitgap.models.muon import FilterMuon
from fitgap.models.network import TunableNetwork
from fitgap.models.regularisers import RULES
from fitgap.models.regularisers.rules import Step, StepRule
from fitgap.models.values import Strengths, Tensor

BACKBONE_SHARE = 0.01  # of the rate, when fine-tuning
_RISE = 0.05  # the share of an annealed run in which the rate climbs
_STEP_RULES = [rule for rule in RULES if isinstance(rule, StepRule)]


class RegularisedOptimizer(keras.optimizers.Optimizer):
    """Follows a schedule, and applies each `StepRule` to the network's kernels, never its biases.

    The strengths are the optimiser's own variables: on JAX it can see no others.

    Args:
        planned: every set of strengths that it will be tuned to. Unused rules are left out.
        precision: the type of any matrix products.
        fuse: compiles a function on its own, in a step that is not compiled whole.
    """

    def __init__(
        self,
        network: TunableNetwork,
        planned: Collection[Strengths],
        precision: str = "float32",
        fuse: Callable[[Any], Any] = lambda function: function,
    ) -> None:
        super().__init__()
        self.network, self.precision, self.fuse = network, precision, fuse
        self.rules = [r for r in _STEP_RULES if any(np.any(each[r.name]) for each in planned)]
        self.strengths = {
            rule.name: self.add_variable(np.shape(next(iter(planned))[rule.name]), name=rule.name)
            for rule in _STEP_RULES
        }
        self.annealed_steps = self.add_variable((), name="annealed_steps")

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        index = partial(variable_index, self)
        self.kernel_numbers = {index(each): n for n, each in enumerate(self.network.kernels)}
        self.in_backbone = set(map(index, self.network.backbone_weights))

    def tune(self, strengths: Strengths, learning_rate: float, annealed_steps: int = 0) -> None:
        """Set the strengths and the rate, which falls to zero over any `annealed_steps`."""
        self.learning_rate = float(learning_rate)
        self.annealed_steps.assign(float(annealed_steps))
        for name, variable in self.strengths.items():
            variable.assign(np.float32(strengths[name]))

    def step_size(self, variable: Any, learning_rate: Tensor) -> Tensor:
        """Return how far a unit of gradient moves each weight of `variable`."""
        return learning_rate

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        index, rate = variable_index(self, variable), learning_rate * self._scheduled_share()
        if index in self.in_backbone:
            rate = rate * BACKBONE_SHARE
        if (number := self.kernel_numbers.get(index)) is None:
            super().update_step(gradient, variable, rate)
            return
        axes = tuple(self.network.architecture.incoming_axes[number])
        step = Step(rate, partial(self.step_size, variable, rate), axes)

        def apply(rule: StepRule, change: Callable[..., Tensor]) -> None:
            strength = ops.convert_to_tensor(self.strengths[rule.name])
            changed = change(variable, strength[number] if strength.ndim else strength, step)
            if changed is not variable:
                self.assign(variable, changed)

        for rule in self.rules:
            apply(rule, rule.before_step)
        super().update_step(gradient, variable, rate)
        for rule in self.rules:
            apply(rule, rule.after_step)

    def _scheduled_share(self) -> Tensor:
        done = (ops.cast(self.iterations, "float32") + 0.5) / ops.maximum(self.annealed_steps, 1)
        share = ops.minimum(done / _RISE, (1 - done) / (1 - _RISE))
        return ops.where(self.annealed_steps > 0, share, 1.0)


class SGD(RegularisedOptimizer, keras.optimizers.SGD):
    pass


class Adam(RegularisedOptimizer, keras.optimizers.Adam):
    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        self.fuse(super().apply)(grads, trainable_variables)

    def step_size(self, variable: Any, learning_rate: Tensor) -> Tensor:
        return _adam_step_size(self, variable, learning_rate)


class Muon(RegularisedOptimizer, FilterMuon):
    """It is never fused: its time goes on matrix products, which XLA does no quicker."""

    def step_size(self, variable: Any, learning_rate: Tensor) -> Tensor:
        if len(variable.shape) == 4:
            return self.filter_step_size(variable, learning_rate)
        return _adam_step_size(self, variable, self.adam_rate(variable, learning_rate))


OPTIMIZERS: dict[str, type[RegularisedOptimizer]] = {"sgd": SGD, "adam": Adam, "muon": Muon}


def _adam_step_size(adam: keras.optimizers.Adam, variable: Any, learning_rate: Tensor) -> Tensor:
    bias_correction = ops.sqrt(1 - ops.power(adam.beta_2, ops.cast(adam.iterations + 1, "float32")))
    _, velocity = moments(adam, variable)
    return learning_rate * bias_correction / (ops.sqrt(velocity) + adam.epsilon)
