"""Copies a set of images to the device, and reads batches of it there."""

from collections.abc import Iterator

import keras
import numpy as np

from fitgap.data.store import Images
from fitgap.models.tunable import Tensor

_BYTES_AT_ONCE = 2**24


def copy_to_device(images: Images) -> keras.Variable:
    """Return a variable that holds `images`. The host never holds more than a piece of them."""
    dtype = images[0].dtype.name
    if keras.backend.backend() == "jax":
        import jax

        write = jax.jit(jax.lax.dynamic_update_slice, donate_argnums=0)
        table = jax.numpy.zeros(images.shape, dtype)
        for start, piece in _pieces(images):
            table = write(table, piece, (start, 0, 0, 0)).block_until_ready()
        return keras.Variable(table, dtype=dtype, trainable=False)
    variable = keras.Variable("zeros", images.shape, dtype, trainable=False)
    for start, piece in _pieces(images):
        variable.value[start : start + len(piece)].assign(piece)
    return variable


def read_rows(table: keras.Variable, rows: Tensor) -> Tensor:
    if keras.backend.backend() == "jax":
        return keras.ops.take(table, rows, axis=0)
    return table.value.sparse_read(rows)  # outside XLA, a GPU has no plain gather for bytes


def _pieces(images: Images) -> Iterator[tuple[int, np.ndarray]]:
    count = max(1, _BYTES_AT_ONCE // images[0].nbytes)
    return ((start, images[start : start + count]) for start in range(0, len(images), count))
