"""Max-norm scales a unit's incoming weights back whenever their norm passes a limit."""

from keras import ops

from fitgap.models.regularisers.rules import Step, StepRule
from fitgap.models.values import Tensor


class MaxNorm(StepRule):
    name = "max_norm"

    def after_step(self, kernel: Tensor, strength: Tensor, step: Step) -> Tensor:
        norms = ops.sqrt(ops.sum(ops.square(kernel), axis=step.incoming_axes, keepdims=True))
        return kernel * ops.minimum(1.0, ops.where(strength > 0, strength, float("inf")) / norms)
