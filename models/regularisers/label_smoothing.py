"""Label smoothing spreads a share of each label over all the classes."""

from fitgap.models.regularisers.rules import LabelRule
from fitgap.models.values import Tensor


class LabelSmoothing(LabelRule):
    name = "label_smoothing"

    def targets(self, one_hot: Tensor, strength: Tensor) -> Tensor:
        return one_hot + strength * (1 / one_hot.shape[-1] - one_hot)
