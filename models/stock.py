"""A trained network rebuilt from Keras's own layers, so that it loads without fitgap."""

import keras
from keras import constraints, layers, ops, regularizers

from fitgap.models.architecture import Architecture
from fitgap.models.values import Strengths, Weights
from fitgap.models.wiring import Wiring


def stock_model(
    architecture: Architecture,
    strengths: Strengths,
    weights: Weights,
    test_flips: bool = False,
    gain: int = 1,
) -> keras.Model:
    """Return a float32 model with none of our classes, from uint8 images to probabilities.

    Args:
        test_flips: average the logits of each image and its mirror image.
        gain: what the images were multiplied by for training, being dark.
    """
    names, limit = architecture.layer_names, strengths["max_norm"]
    factors = zip(names, strengths["l1"], strengths["l2"], strict=True)
    incoming = zip(names, architecture.incoming_axes, strict=True)
    rates = enumerate(strengths["dropout"])
    wiring = Wiring(
        stock=True,
        penalties={name: _penalty(l1, l2) for name, l1, l2 in factors if l1 or l2},
        constraints={name: constraints.MaxNorm(limit, [*axes]) for name, axes in incoming if limit},
        dropouts={site: layers.Dropout(rate, dtype="float32") for site, rate in rates if rate},
    )
    images = keras.Input((*architecture.image_shape, 3), dtype="uint8", name="images")
    shown = ops.concatenate([images, ops.flip(images, axis=2)]) if test_flips else images
    if gain > 1:
        shown = ops.minimum(layers.Rescaling(gain, dtype="float32")(shown), 255.0)
    logits = wiring.logits(architecture, shown)
    if test_flips:
        logits = ops.mean(ops.reshape(logits, (2, -1, architecture.class_count)), axis=0)
    model = keras.Model(images, layers.Softmax(dtype="float32", name="probabilities")(logits))
    for name, variable in architecture.variables(model).items():
        variable.assign(weights[name])
    return model


def _penalty(l1: float, l2: float) -> regularizers.Regularizer:
    if l1 and l2:
        return regularizers.L1L2(l1, l2)
    return regularizers.L1(l1) if l1 else regularizers.L2(l2)
