"""A model whose output is a dict, as one TensorFlow function, which the converters start from."""

from typing import Any

import keras
import tensorflow as tf


def traced(model: keras.Model, batch: int | None) -> Any:
    """Return the concrete function from `images` to the model's outputs."""
    images = tf.TensorSpec((batch, *model.input_shape[1:]), model.inputs[0].dtype, name="images")
    function = tf.function(lambda images: dict(model(images, training=False)), autograph=False)
    return function.get_concrete_function(images)
