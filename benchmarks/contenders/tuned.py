"""Keras as an expert tunes it: oneDNN, mixed precision, many steps a call, its own augmentation."""

from typing import Any

import numpy as np
from contest import PRECISION, epoch_rate

from fitgap.framework import quiet_imports
from fitgap.settings import Recipe


def train(data: str, side: int, images: int, batch: int, epochs: int) -> float:
    with quiet_imports():
        import keras
        from contenders import stock

        from fitgap.training.device.policy import policy_for
    policy = policy_for(Recipe(precision=PRECISION))
    keras.config.set_dtype_policy(policy.dtype)
    arrays, ends = np.load(data), []
    x, y = arrays["x_train"], arrays["y_train"]
    model = stock.cnn((side, side, 3), augment=policy.backend == "jax")
    steps = 1 if policy.pixels_per_call == 0 else -(-images // batch)
    model.compile("adam", model.loss, jit_compile=policy.xla, steps_per_execution=steps)
    fed = (x, y, batch) if policy.backend == "jax" else (_augmented(x, y, batch),)
    model.fit(*fed, epochs=epochs, verbose=0, callbacks=[stock.clock(ends)])
    return epoch_rate(images, ends)


def _augmented(x: np.ndarray, y: np.ndarray, batch: int) -> Any:
    """In tf.data, as one crop a batch, so that it overlaps training and leaves XLA on."""
    import tensorflow as tf

    def flip_and_zoom(images: Any, labels: Any) -> tuple[Any, Any]:
        count = tf.shape(images)[0]
        reach = tf.random.uniform([count], 0.35, 0.65)
        across = reach * tf.sign(tf.random.normal([count]))
        boxes = 0.5 + tf.stack([-reach, -across, reach, across], axis=1)
        return tf.image.crop_and_resize(images, boxes, tf.range(count), x.shape[1:3]), labels

    batches = tf.data.Dataset.from_tensor_slices((x, y)).shuffle(len(x)).batch(batch)
    return batches.map(flip_and_zoom, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
