"""Names for the kinds of value that models pass around."""

from typing import Any

Tensor = Any
Shape = tuple[int, ...]
Weights = dict[str, Any]  # arrays or variables, by "layer/variable"

# By option name, and zero where off. `l2` and `l1` hold Keras's factor for each kernel, and
# `dropout` the rate at each site. The others are one number.
Strengths = dict[str, Any]
