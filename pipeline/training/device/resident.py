"""Keeps a set of images on the device if it fits, and reads batches of it there."""

from collections.abc import Iterator

import keras
import numpy as np

from fitgap.data.store import Images
from fitgap.models.values import Tensor

_BYTES_AT_ONCE = 2**24
_ALIGNMENT = 64  # bytes


class DeviceImages(keras.layers.Layer):
    """Holds a set of up to `resident_bytes`, so that a batch is only a list of row numbers.

    A larger set is `streamed`: a batch is then the images themselves, which pass straight through.
    """

    def __init__(self, images: Images, resident_bytes: int) -> None:
        super().__init__()
        self.shape = images.shape
        self.streamed = None if len(images) * images[0].nbytes <= resident_bytes else images
        self.pixels_per_image = images[0].size // 3
        if self.streamed is None:
            self.pixels = copy_to_device(images)
        self.built = True

    def inputs_for(self, rows: np.ndarray) -> np.ndarray:
        """Return what this layer must be given for some rows."""
        return rows.astype(np.int32) if self.streamed is None else self.streamed[rows]

    def call(self, inputs: Tensor) -> Tensor:
        if self.streamed is not None:
            return inputs
        if keras.backend.backend() == "jax":
            return keras.ops.take(self.pixels, inputs, axis=0)
        return self.pixels.value.sparse_read(inputs)  # outside XLA, a GPU cannot gather bytes


def copy_to_device(images: Images) -> keras.Variable:
    """Return a variable that holds `images`. The host never holds them more than once."""
    dtype = images[0].dtype.name
    if keras.backend.backend() == "jax":
        import jax

        write = jax.jit(jax.lax.dynamic_update_slice, donate_argnums=0)
        table = jax.numpy.zeros(images.shape, dtype)
        for start, piece in _pieces(images):
            table = write(table, piece, (start, 0, 0, 0)).block_until_ready()
        return keras.Variable(table, dtype=dtype, trainable=False)
    import tensorflow as tf

    # TensorFlow copies a whole variable to fill a part of it, but takes an aligned array as it is.
    size = len(images) * images[0].nbytes
    room = np.empty(size + _ALIGNMENT, np.uint8)
    table = room[-room.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(images.shape)
    for start, piece in _pieces(images):
        table[start : start + len(piece)] = piece
    shared = tf.experimental.dlpack.from_dlpack(table.__dlpack__())
    return keras.Variable(shared, dtype=dtype, trainable=False)


def _pieces(images: Images) -> Iterator[tuple[int, np.ndarray]]:
    count = max(1, _BYTES_AT_ONCE // images[0].nbytes)
    return ((start, images[start : start + count]) for start in range(0, len(images), count))
