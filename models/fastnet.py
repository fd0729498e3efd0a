"""A network that learns quickly from scratch, after the ideas of arXiv 2404.00498 (airbench).

A fixed first layer whitens 2x2 patches. Each block is two normalised convolutions, the first of
them pooled before it is normalised. Every convolution starts close to the identity.
"""

import numpy as np
from keras import layers

from fitgap.models.architecture import WHITENED_CHANNELS, Architecture, Weights
from fitgap.models.tunable import Tensor
from fitgap.models.wiring import Parts

# At Keras's 0.99 the statistics trail by 100 steps, which is a whole run on a tiny set.
_MOMENTUM = 0.8
_NOISE_FLOOR = 2.0  # a variance in pixel values: whitening does not amplify what is fainter


def hidden_layers(architecture: Architecture, images: Tensor, parts: Parts) -> Tensor:
    activation, dtype = architecture.activation, parts.dtype
    # In float32, because it magnifies small differences between pixels.
    x = layers.Rescaling(1.0, dtype="float32")(images)
    x = layers.Conv2D(
        WHITENED_CHANNELS, 2, activation=activation, trainable=False, name="whiten", dtype="float32"
    )(x)
    for index, width in enumerate(architecture.convolutions):
        name = architecture.layer_names[index]
        x = layers.Conv2D(width, 3, padding="same", use_bias=False, **parts.for_layer(name))(x)
        if index % 2 == 0:
            x = layers.MaxPooling2D(dtype=dtype)(x)
        x = layers.BatchNormalization(
            momentum=_MOMENTUM, scale=False, name=f"{name}_norm", dtype=dtype
        )(x)
        x = layers.Activation(activation, dtype=dtype)(x)
    return parts.drop(0, layers.GlobalMaxPooling2D(dtype=dtype)(x))


def starting_weights(architecture: Architecture, random: Weights, images: np.ndarray) -> Weights:
    """From `random` kernels, and a sample of the training images."""
    weights = {**_whitening(images), "output/kernel": np.zeros_like(random["output/kernel"])}
    for name in architecture.layer_names[:-1]:
        kernel = random[f"{name}/kernel"] / np.float32(2.5)
        kept = min(kernel.shape[2:])
        kernel[..., :kept] = 0
        kernel[1, 1, range(kept), range(kept)] = 1
        weights[f"{name}/kernel"] = kernel
    return weights


def _whitening(images: np.ndarray) -> Weights:
    windows = np.lib.stride_tricks.sliding_window_view(images, (2, 2), axis=(1, 2))
    patches = np.moveaxis(windows[:, ::2, ::2], 3, -1).reshape(-1, 12).astype(float)
    variances, directions = np.linalg.eigh(np.cov(patches, rowvar=False, bias=True))
    half = directions / np.sqrt(variances + _NOISE_FLOOR)
    both = np.hstack([half, -half])
    return {
        "whiten/kernel": both.reshape(2, 2, 3, -1).astype(np.float32),
        "whiten/bias": (-patches.mean(axis=0) @ both).astype(np.float32),
    }
