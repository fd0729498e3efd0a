"""Pretrained backbones through keras-hub, each with its publisher's preprocessing in front."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers, ops
from PIL import Image

from fitgap.models.architecture import ModelError
from fitgap.models.hub import locate, pretrained_extra
from fitgap.models.keras_internals import sublayers
from fitgap.models.values import Tensor


class Preprocessing(NamedTuple):
    """Resize to `shape`, then multiply each channel by `scale` and add `offset`."""

    shape: tuple[int, int]
    scale: Any
    offset: Any


def features(name: str, images: Tensor, dtype: Any) -> Tensor:
    """Connect `[n, h, w, 3]` pixels in 0 to 255 to a new copy of the backbone: `[n, features]`."""
    with pretrained_extra():
        import keras_hub
    folder = str(locate(name))
    try:
        shape, scale, offset = _preprocessing(folder)
        backbone = keras_hub.models.Backbone.from_preset(
            folder, image_shape=(*shape, 3), dtype=dtype, name="backbone"
        )
    except (ValueError, TypeError, KeyError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(f"keras-hub cannot load {name} as an image backbone: {cause}") from error
    for layer in sublayers(backbone):
        if isinstance(layer, layers.BatchNormalization):
            layer.trainable = False  # small batches would ruin its statistics
    for variable in backbone.weights:
        if "position_embeddings" in variable.name:
            variable.trainable = False  # keras-hub does not save DINOv2's as they are
    x = _resized(layers.Rescaling(scale, offset, dtype="float32")(images), shape)
    x = backbone(keras.tree.map_structure(lambda _: x, backbone.input))
    if len(x.shape) == 4:
        x = layers.GlobalAveragePooling2D(dtype="float32")(x)
    else:  # a transformer: its class token, and the mean of its tokens
        x = ops.cast(x, "float32")
        x = ops.concatenate([x[:, 0], ops.mean(x, axis=1)], axis=-1)
    # On one scale, so that the same rate and strengths suit every backbone.
    return layers.LayerNormalization(center=False, scale=False, dtype="float32", name="features")(x)


def _preprocessing(folder: str) -> Preprocessing:
    # keras-hub reads the preprocessing of timm's models and its own, but not of Transformers'.
    if (file := Path(folder, "preprocessor_config.json")).exists():
        config = json.loads(file.read_text())
        size = config.get("crop_size") or config["size"]
        side = size if isinstance(size, int) else size["height"]
        mean, spread = np.array(config["image_mean"]), np.array(config["image_std"])
        return Preprocessing((side, side), (1 / 255 / spread).tolist(), (-mean / spread).tolist())
    from keras_hub.layers import ImageConverter

    converter = ImageConverter.from_preset(folder)
    if converter is None:
        raise ValueError("it does not say how its images are preprocessed")
    return Preprocessing(tuple(converter.image_size), converter.scale or 1, converter.offset or 0)


def _resized(images: Tensor, shape: tuple[int, int]) -> Tensor:
    """Pillow's bicubic resize, as two matrix products. XLA cannot compile TensorFlow's own."""
    for axis, equation in ((0, "nhwc,hr->nrwc"), (1, "nhwc,wr->nhrc")):
        given, wanted = images.shape[axis + 1], shape[axis]
        if given != wanted:
            identity = Image.fromarray(np.eye(given, dtype=np.float32))
            matrix = np.array(identity.resize((wanted, given), Image.Resampling.BICUBIC))
            sizes = [*images.shape[1 : axis + 1], wanted, *images.shape[axis + 2 :]]
            layer = layers.EinsumDense(equation, sizes, trainable=False, dtype="float32")
            images = layer(images)
            layer.kernel.assign(matrix)
    return images
