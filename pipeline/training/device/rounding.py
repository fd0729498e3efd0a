"""Which kernels are left alone when a network is rounded to int8."""

from collections.abc import Sequence

import numpy as np

_SHARE_IN_FLOAT = 0.08  # of the weights


def stay_in_float(sizes: Sequence[int]) -> list[bool]:
    """Pick the smallest kernels. They take little room, and cause most of the error in int8."""
    order = np.argsort(sizes, kind="stable")
    is_small = np.cumsum(np.array(sizes)[order]) <= _SHARE_IN_FLOAT * sum(sizes)
    return list(is_small[np.argsort(order)])
