"""Finds out where a user's network can be regularised, and checks it against the data."""

from typing import Literal

import keras
from keras import layers

from fitgap.models.architecture import ModelError, Problem
from fitgap.models.own import NetworkFile, anatomy, base, pixels
from fitgap.models.own.loading import load_template


def survey(path: str, unfrozen: Literal["keep", "reset"] | None, problem: Problem) -> NetworkFile:
    """Describe the network in a file, or refuse it."""
    template = load_template(path, problem.image_shape)
    _check_output(template, problem.class_count)
    if unfrozen is None:
        _check_it_is_clear_where_to_start(template)
    kernels = [
        (kernel_name, kernel, anatomy.incoming_axes(layer, kernel))
        for name, layer in anatomy.trainable_leaves(template).items()
        for kernel_name, kernel in anatomy.kernels(name, layer).items()
    ]
    _, *later = filter(anatomy.has_kernel, template.layers)  # the first takes the pixels
    return NetworkFile(
        path,
        kernels=tuple((name, tuple(kernel.shape)) for name, kernel, _ in kernels),
        dropout_before=tuple(x.name for x in later if isinstance(x, layers.Dense) and x.trainable),
        incoming_axes=tuple(axes for _, _, axes in kernels),
        pixel_range=pixels.expected_range(template, problem.image_shape, problem.array_range),
        unfrozen=unfrozen,
    )


def _check_output(template: keras.Model, classes: int) -> None:
    last = anatomy.output_layer(template)
    if not (isinstance(last, layers.Dense) and last.trainable and len(last.output.shape) == 2):
        raise ModelError(
            "The network must end in a trainable Dense layer, outside any nested model, and at "
            "most a softmax."
        )
    if last.units != classes and (last.units, classes) != (1, 2):
        raise ModelError(f"The network has {last.units} outputs, and the data {classes} classes.")


def _check_it_is_clear_where_to_start(template: keras.Model) -> None:
    if pretrained := base.unfrozen_for_fine_tuning(template):
        raise ModelError(
            f"The network's layer {pretrained[0]} is not frozen, but seems to be pretrained. To "
            "fine-tune such layers from their weights, give --unfrozen keep. If they were trained "
            "on these images, which would spoil every score, give --unfrozen reset."
        )
