"""A file's bytes to pixels inside a TensorFlow graph: the very pixels that training would see.

A pretrained network can change its answer when each pixel moves by one level. So this follows
`data.decoding` to the bit, and refuses a file that it cannot read alike.
"""

import tensorflow as tf

from fitgap.data.decoding import Framing
from fitgap.serving.encoded.file import File
from fitgap.serving.encoded.formats import to_rgb
from fitgap.serving.encoded.orientation import read_orientation, upright
from fitgap.serving.encoded.resampling import shrink_centre


def decode(content: tf.Tensor, framing: Framing) -> tf.Tensor:
    """Decode a scalar string to uint8 `[height, width, 3]`, as `decode_pixels` does."""
    file = File(content)
    return shrink_centre(upright(to_rgb(file, framing), read_orientation(file)), framing)
