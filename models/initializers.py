"""Starting kernels, as Keras defines them. JAX would compile a program to draw each shape."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from fitgap.models.values import Shape

_CUT = 2.0  # standard deviations
_SPREAD_ONCE_CUT = 0.87962566


def draw_kernel(initializer: str, shape: Shape, random: np.random.Generator) -> np.ndarray:
    """Return a float32 kernel: "glorot" is uniform, "he" is truncated normal, or "zeros"."""
    fan_in, fan_out = math.prod(shape[:-1]), math.prod(shape[:-2]) * shape[-1]
    if initializer == "glorot":
        kernel = random.uniform(-1, 1, shape) * math.sqrt(6 / (fan_in + fan_out))
    elif initializer == "he":
        normal = ndtri(random.uniform(ndtr(-_CUT), ndtr(_CUT), shape))
        kernel = normal * (math.sqrt(2 / fan_in) / _SPREAD_ONCE_CUT)
    else:
        kernel = np.zeros(shape)
    return kernel.astype(np.float32)
