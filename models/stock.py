"""A trained network rebuilt from Keras's own layers, so that it loads without fitgap."""

from typing import Any

import keras
from keras import layers, ops

from fitgap.models.architecture import Architecture, Weights
from fitgap.models.networks import connect, named_variables
from fitgap.models.strengths import Strengths
from fitgap.models.wiring import Parts


def stock_model(
    architecture: Architecture,
    strengths: Strengths,
    weights: Weights,
    test_flips: bool = False,
    gain: int = 1,
) -> keras.Model:
    """The same network in float32 with none of our classes: uint8 images to probabilities.

    Args:
        test_flips: average the logits of each image and its mirror image.
        gain: what the images were multiplied by for training, being dark.
    """
    options = {
        name: _layer_options(l1, l2, strengths.max_norm, incoming)
        for name, incoming, l1, l2 in zip(
            architecture.layer_names,
            architecture.incoming_axes,
            strengths.l1,
            strengths.l2,
            strict=True,
        )
    }
    dropouts = {
        str(i): layers.Dropout(rate, dtype="float32")
        for i, rate in enumerate(strengths.dropout)
        if rate
    }
    images = keras.Input((*architecture.image_shape, 3), dtype="uint8", name="images")
    shown = ops.concatenate([images, ops.flip(images, axis=2)]) if test_flips else images
    if gain > 1:
        shown = ops.minimum(layers.Rescaling(gain, dtype="float32")(shown), 255.0)
    logits = connect(architecture, shown, Parts(options, dropouts, "float32", stock=True))
    if test_flips:
        logits = ops.mean(ops.reshape(logits, (2, -1, architecture.class_count)), axis=0)
    model = keras.Model(images, layers.Softmax(dtype="float32", name="probabilities")(logits))
    for name, variable in named_variables(model, architecture).items():
        variable.assign(weights[name])
    return model


def _layer_options(
    l1: float, l2: float, max_norm: float, incoming: tuple[int, ...]
) -> dict[str, Any]:
    options = {}
    if l1 and l2:
        options["kernel_regularizer"] = keras.regularizers.L1L2(l1, l2)
    elif l1 or l2:
        options["kernel_regularizer"] = (
            keras.regularizers.L1(l1) if l1 else keras.regularizers.L2(l2)
        )
    if max_norm:
        options["kernel_constraint"] = keras.constraints.MaxNorm(max_norm, axis=list(incoming))
    return options
