"""Reads the header fields of an image file inside a graph."""

from contextlib import AbstractContextManager

import numpy as np
import tensorflow as tf


class File:
    """A file's bytes. Offsets may have any shape, and past the end they read the last byte."""

    def __init__(self, content: tf.Tensor) -> None:
        self.content = content
        self._bytes = tf.io.decode_raw(content, tf.uint8)

    def read(self, offsets: tf.Tensor, count: int = 1) -> tf.Tensor:
        """Return the `count` bytes from each offset, as int64 `[..., count]`."""
        places = tf.cast(offsets, tf.int64)[..., None] + tf.range(count, dtype=tf.int64)
        last = tf.size(self._bytes, tf.int64) - 1
        return tf.cast(tf.gather(self._bytes, tf.minimum(places, last)), tf.int64)

    def number(self, offsets: tf.Tensor, size: int = 1, big_endian: bool = False) -> tf.Tensor:
        """Return the unsigned integer of `size` bytes at each offset."""
        worth = np.array([256**place for place in range(size)], np.int64)
        worth = tf.where(big_endian, worth[::-1], worth)
        return tf.reduce_sum(self.read(offsets, size) * worth, -1)

    def has(self, text: bytes, offsets: tf.Tensor = 0) -> tf.Tensor:
        """Say whether `text` begins at each offset."""
        return tf.reduce_all(self.read(offsets, len(text)) == list(text), axis=-1)

    def after_each(self, text: bytes) -> tf.Tensor:
        """Return the offset that follows each occurrence of `text`."""
        pieces = tf.raw_ops.StringSplitV2(input=[self.content], sep=text).values
        return tf.cumsum(tf.cast(tf.strings.length(pieces[:-1]), tf.int64) + len(text))

    def contains(self, text: bytes) -> tf.Tensor:
        return tf.size(self.after_each(text)) > 0


def first(offsets: tf.Tensor) -> tf.Tensor:
    """Return the least of some offsets, or one past any file if there are none."""
    return tf.minimum(tf.reduce_min(offsets), 2**40)


def refuse(condition: tf.Tensor, what: str) -> AbstractContextManager[None]:
    """Fail the request if `condition` holds. What is in the returned block waits for that check."""
    message = (
        f"encoded cannot read {what} as training did. Send a plain PNG, or use fitgap predict."
    )
    return tf.control_dependencies([tf.debugging.Assert(~condition, [message])])
