"""A user's own Keras model, as a network that fitgap can train."""

import random
from dataclasses import replace
from typing import Any

import keras
from keras import layers

from fitgap.models.architecture import Architecture, ModelError, OwnNetwork, Weights
from fitgap.models.own import anatomy, base, pixels
from fitgap.models.own.cloning import clone
from fitgap.models.own.loading import NAME, load_template
from fitgap.models.tunable import Tensor
from fitgap.models.wiring import Parts


def described(architecture: Architecture, array_range: tuple[float, ...] | None) -> Architecture:
    """Return `architecture` with any network of its own filled in, and checked against the data.

    Args:
        array_range: black and white in the user's arrays, unless they are uint8.
    """
    if (own := architecture.own) is None:
        return architecture
    template = load_template(own.path, architecture.image_shape)
    _check_output(template, architecture.class_count)
    _check_it_is_clear_where_to_start(template, own)
    kernels = [
        (kernel_name, kernel, anatomy.incoming_axes(layer, kernel))
        for name, layer in anatomy.trainable_leaves(template).items()
        for kernel_name, kernel in anatomy.kernels(name, layer).items()
    ]
    _, *later = filter(anatomy.has_kernel, template.layers)  # the first takes the pixels
    filled = replace(
        own,
        kernels=tuple((name, tuple(kernel.shape)) for name, kernel, _ in kernels),
        incoming_axes=tuple(axes for _, _, axes in kernels),
        dropout_before=tuple(x.name for x in later if isinstance(x, layers.Dense) and x.trainable),
        pixel_range=pixels.expected_range(template, architecture.image_shape, array_range),
    )
    return replace(architecture, own=filled)


def logits(own: OwnNetwork, images: Tensor, parts: Parts) -> Tensor:
    def call(layer: layers.Layer, *inputs: Any, **options: Any) -> Any:
        if layer.name in own.dropout_before:
            inputs = (parts.drop(own.dropout_before.index(layer.name), inputs[0]),)
        return layer(*inputs, **options)

    template = load_template(own.path, tuple(images.shape[1:3]))
    network = clone(template, parts.options, call)
    # Unless told otherwise, Keras's random layers stay on when a model is simply called.
    mode = {"training": False} if parts.stock else {}
    return network(pixels.adapted(images, template, own.pixel_range), **mode)


def variables(model: keras.Model) -> dict[str, keras.Variable]:
    """Return all that the user's network learns, from a model that holds a copy of it."""
    return _named(anatomy.trainable_leaves(model.get_layer(NAME)))


def starting_weights(own: OwnNetwork, image_shape: tuple[int, int], seed: int) -> Weights:
    """Draw from each layer's initialiser: weights trained on these images would spoil any score."""
    template, state = load_template(own.path, image_shape), random.getstate()
    random.seed(seed)  # where Keras's initialisers get their seeds
    try:
        start = _named(anatomy.trainable_leaves(clone(template, {})))
    finally:
        random.setstate(state)
    if own.unfrozen == "keep":
        start |= _named(base.base_layers(template))
    return {name: variable.numpy() for name, variable in start.items()}


def _named(found: dict[str, layers.Layer]) -> dict[str, keras.Variable]:
    each = (anatomy.layer_variables(name, layer) for name, layer in found.items())
    return {name: variable for named in each for name, variable in named.items()}


def _check_output(template: keras.Model, classes: int) -> None:
    last = anatomy.output_layer(template)
    if not (isinstance(last, layers.Dense) and last.trainable and len(last.output.shape) == 2):
        raise ModelError(
            "The network must end in a trainable Dense layer, outside any nested model, and at "
            "most a softmax."
        )
    if last.units != classes and (last.units, classes) != (1, 2):
        raise ModelError(f"The network has {last.units} outputs, and the data {classes} classes.")


def _check_it_is_clear_where_to_start(template: keras.Model, own: OwnNetwork) -> None:
    if own.unfrozen is None and (pretrained := base.unfrozen_for_fine_tuning(template)):
        raise ModelError(
            f"The network's layer {pretrained[0]} is not frozen, but seems to be pretrained. To "
            "fine-tune such layers from their weights, give --unfrozen keep. If they were trained "
            "on these images, which would spoil every score, give --unfrozen reset."
        )
