"""Decoupled weight decay. It equals L2 under plain SGD, but not under Adam."""

from fitgap.models.regularisers.rules import Step, StepRule
from fitgap.models.values import Tensor


class WeightDecay(StepRule):
    name = "weight_decay"

    def before_step(self, kernel: Tensor, strength: Tensor, step: Step) -> Tensor:
        return kernel * (1 - step.learning_rate * strength)
