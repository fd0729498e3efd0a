"""Opens a user's .keras file, and refuses a network that cannot take the images."""

import re
from functools import lru_cache
from pathlib import Path

import keras

from fitgap.models.architecture import ModelError
from fitgap.models.keras_internals import sublayers
from fitgap.models.own.anatomy import leaves

NAME = "network"


def load_template(path: str, image_shape: tuple[int, int]) -> keras.Model:
    """Return the network as a Functional model. It is shared, so it must only be read."""
    if not Path(path).is_file():
        raise ModelError(f"The network {path} is no longer there.")
    return _load(path, image_shape, Path(path).stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _load(path: str, image_shape: tuple[int, int], modified: int) -> keras.Model:
    try:
        model = keras.saving.load_model(path, compile=False)
    except (ValueError, TypeError, OSError, NotImplementedError) as error:
        raise ModelError(_why_it_did_not_load(path, str(error))) from error
    if isinstance(model, keras.Sequential) and not model.built:
        model.build((None, *image_shape, 3))
    for _, layer in leaves(model):
        for part in () if layer.trainable else sublayers(layer):
            part.trainable = False  # loading does not pass this on to the layers inside one
    inputs, outputs = getattr(model, "inputs", []), getattr(model, "outputs", [])
    if len(inputs) != 1 or len(outputs) != 1:
        raise ModelError("The network must be Sequential or Functional, with one input and output.")
    wanted = inputs[0].shape[1:]
    if len(wanted) < 2 or wanted[2:] not in ((), (1,), (3,)):
        raise ModelError(
            f"The network takes {wanted}. It must take images: (height, width, 3) for colour, "
            "or (height, width, 1) or (height, width) for grey."
        )
    if any(side not in (None, given) for side, given in zip(wanted, image_shape, strict=False)):
        raise ModelError(
            f"The network takes {wanted}, and the images are {image_shape}: "
            f"give --size {wanted[0] or image_shape[0]}x{wanted[1] or image_shape[1]}."
        )
    return keras.Model(inputs[0], outputs[0], name=NAME)


def _why_it_did_not_load(path: str, complaint: str) -> str:
    if "Lambda" in complaint:
        return (
            "The network has a Lambda layer, and Keras cannot safely load the code of one. Use "
            "Rescaling, keras.ops or a layer of your own in its place."
        )
    if unknown := re.search(r"Could not locate \w+ '(\w+)'", complaint):
        return (
            f"The network uses {unknown[1]}, which Keras does not know. Decorate it with "
            "@keras.saving.register_keras_serializable(), and give fitgap the model from Python."
        )
    return f"The network {path} cannot be loaded: {complaint.splitlines()[0][:300]}"
