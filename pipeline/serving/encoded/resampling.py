"""Crops and shrinks an image inside a graph, rounding just as Pillow's resize does."""

import tensorflow as tf

from fitgap.data.decoding import Framing

_WEIGHT_ONE = 2**22  # of Pillow's fixed-point numbers


def shrink_centre(image: tf.Tensor, framing: Framing) -> tf.Tensor:
    """Cut a uint8 image to the wanted proportions, about its centre, and resize it."""
    shape, _, max_crop = framing
    given, wanted = tf.cast(tf.shape(image)[:2], tf.float64), tf.constant(shape, tf.float64)
    spare = given - tf.reduce_min(given / wanted) * wanted
    start = tf.clip_by_value(spare, 0, max_crop * given) / 2
    end = given - start

    def in_order(*axes: int) -> tf.Tensor:
        result = image
        for axis in axes:
            result = _resample(result, axis, start[axis], end[axis], shape[axis])
        return result

    # Each pass rounds, so their order matters. Pillow takes rows first if many more of them go.
    rows_lost, columns_lost = tf.unstack(tf.shape(image)[:2] - shape)
    rows_first = (rows_lost > 0) & (rows_lost > 2 * columns_lost)
    result = tf.cond(rows_first, lambda: in_order(0, 1), lambda: in_order(1, 0))
    return tf.ensure_shape(result, (*shape, 3))


def _resample(
    image: tf.Tensor, axis: int, start: tf.Tensor, end: tf.Tensor, count: int
) -> tf.Tensor:
    """Take `count` samples of one axis through a triangle filter, which widens to antialias."""
    start, end = tf.cast(start, tf.float32), tf.cast(end, tf.float32)
    step = tf.cast(end - start, tf.float64) / count
    reach = tf.maximum(step, 1)
    centres = tf.cast(start, tf.float64) + (tf.range(count, dtype=tf.float64)[:, None] + 0.5) * step
    taps = tf.floor(centres - reach + 0.5) + tf.range(2 * tf.math.ceil(reach) + 1)
    last = tf.cast(tf.shape(image)[axis] - 1, tf.float64)
    weights = tf.maximum(1 - tf.abs(taps - centres + 0.5) * (1 / reach), 0)
    weights *= tf.cast((taps >= 0) & (taps <= last), tf.float64)
    weights = tf.cast(0.5 + weights / tf.reduce_sum(weights, 1, True) * _WEIGHT_ONE, tf.int32)

    read = tf.gather(image, tf.cast(tf.clip_by_value(taps, 0, last), tf.int32), axis=axis)
    weights = weights[..., None] if axis else weights[..., None, None]
    sums = tf.reduce_sum(tf.cast(read, tf.int32) * weights, axis + 1)
    return tf.saturate_cast((sums + _WEIGHT_ONE // 2) // _WEIGHT_ONE, tf.uint8)
