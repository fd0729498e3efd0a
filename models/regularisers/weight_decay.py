"""Decoupled weight decay. It equals L2 under plain SGD, but not under Adam."""

from fitgap.models.architecture import Tensor
from fitgap.models.regularisers.rules import Step, StepRule


class WeightDecay(StepRule):
    name = "weight_decay"

    def before_step(self, kernel: Tensor, strength: Tensor, step: Step) -> Tensor:
        return kernel * (1 - step.learning_rate * strength)
