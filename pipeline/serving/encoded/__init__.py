"""A file's bytes to pixels inside a TensorFlow graph: the very pixels that training would see.

A pretrained network can change its answer when each pixel moves by one level. So this follows
`data.decoding` to the bit, and refuses a file that it cannot read alike.
"""

from collections.abc import Sequence

import tensorflow as tf

from fitgap.data.decoding import Shape, least_decoded_side
from fitgap.serving.encoded.file import File
from fitgap.serving.encoded.formats import to_rgb
from fitgap.serving.encoded.orientation import read_orientation, upright
from fitgap.serving.encoded.resampling import shrink_centre


def decode(
    content: tf.Tensor,
    shape: Shape,
    deep_range: Sequence[float] | None = None,
    max_crop: float = 1.0,
) -> tf.Tensor:
    """Turn a scalar string into uint8 `[*shape, 3]`, as `decode_pixels` does."""
    file = File(content)
    image = to_rgb(file, least_decoded_side(shape), deep_range)
    return shrink_centre(upright(image, read_orientation(file)), shape, max_crop)
