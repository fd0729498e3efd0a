"""What each regulariser does in a compiled step. Its strength is declared in the settings.

Dropout and the weight average are layers. Every other regulariser is one of `RULES`.
"""

from fitgap.models.regularisers import label_smoothing, max_norm, penalties, weight_decay

# In the order in which they act.
RULES = (
    weight_decay.WeightDecay(),
    penalties.L1(),
    penalties.L2(),
    max_norm.MaxNorm(),
    label_smoothing.LabelSmoothing(),
)
