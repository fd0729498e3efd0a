"""Shuffled batches for `fit`: through tf.data on TensorFlow, and plain Python elsewhere."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitgap.data.store import Images

Batch = tuple[np.ndarray, ...]

_PARALLEL_READS, _BATCHES_AHEAD = 2, 4


@dataclass(frozen=True)
class Batching:
    """An epoch's number of steps, and the one batch shape that all of them have."""

    steps: int
    width: int

    @classmethod
    def even(cls, image_count: int, batch_size: int, replicas: int = 1) -> "Batching":
        """Make equal batches, so that no step rests on a few images and little is padding."""
        steps = math.ceil(image_count / batch_size)
        return cls(steps, math.ceil(image_count / steps / replicas) * replicas)


@dataclass(frozen=True)
class Feed:
    """Batches of (inputs, showings, labels, weights) that show each of `positions` once an epoch.

    An image's count of showings starts at random, and goes up by one each epoch.

    Attributes:
        streamed: the images, if they are not on the device. Without them, inputs are row numbers.
        class_weights: each class's weight in the loss.
        views: the first row of each version of the images. An image takes them in turn.
    """

    positions: np.ndarray
    labels: np.ndarray
    class_weights: np.ndarray
    batching: Batching
    seed: int
    streamed: Images | None = None
    views: Sequence[int] = (0,)

    def for_backend(self, backend: str, epochs: range) -> Any:
        """Return the batches of some epochs, in the form that suits a backend's `fit`."""
        return self.dataset(epochs) if backend == "tensorflow" else self.batches(epochs)

    def dataset(self, epochs: range) -> Any:
        """Return the batches as a `tf.data.Dataset`."""
        import tensorflow as tf

        width = self.batching.width

        def examples(epoch: Any) -> Any:
            # Dataset.shuffle has an order that JAX could not share, nor a resumed run repeat.
            columns = tf.numpy_function(self.shuffled, [epoch], (*[tf.int32] * 3, tf.float32))
            shaped = (tf.ensure_shape(each, [self.batching.steps * width]) for each in columns)
            return tf.data.Dataset.from_tensor_slices(tuple(shaped))

        def read(rows: Any, *rest: Any) -> tuple[Any, ...]:
            if (images := self.streamed) is None:
                return ((rows, *rest),)
            pixels = tf.numpy_function(images.__getitem__, [rows], images[0].dtype.name)
            return ((tf.ensure_shape(pixels, (width, *images.shape[1:])), *rest),)

        options = tf.data.Options()
        options.autotune.enabled = False  # closing a tuned iterator waits for the tuner to wake
        return (
            tf.data.Dataset.range(epochs.start, epochs.stop)
            .flat_map(examples)
            .batch(width, drop_remainder=True)
            .map(read, num_parallel_calls=_PARALLEL_READS, deterministic=True)
            .prefetch(_BATCHES_AHEAD)
            .with_options(options)
        )

    def batches(self, epochs: range) -> Iterator[tuple[Batch]]:
        """Yield the same batches without TensorFlow, each wrapped so that Keras keeps it whole."""
        for epoch in epochs:
            columns = (each.reshape(self.batching.steps, -1) for each in self.shuffled(epoch))
            for rows, *rest in zip(*columns, strict=True):
                yield ((rows if self.streamed is None else self.streamed[rows], *rest),)

    def shuffled(self, epoch: int) -> Batch:
        """Return an epoch's examples, in an order that depends on the seed and `epoch` alone.

        A short batch is padded with repeats of weight zero, so that nothing is compiled twice.
        """
        steps, width = self.batching.steps, self.batching.width
        order = np.random.default_rng([self.seed, int(epoch)]).permutation(self.positions)
        positions = np.resize(order, (width, steps)).T.astype(np.int32)
        real = len(order) > np.arange(width * steps).reshape(width, steps).T
        labels = self.labels[positions].astype(np.int32)
        # Scaled so that Keras's mean over the padded batch is the mean over its real images.
        weights = self.class_weights[labels] * real * width / real.sum(1, keepdims=True).clip(1)
        starts = np.random.default_rng(self.seed).integers(2**16, size=len(self.labels))
        showings = (starts[positions] + epoch).astype(np.int32)
        rows = positions + np.array(self.views, np.int32)[showings % len(self.views)]
        return rows.ravel(), showings.ravel(), labels.ravel(), weights.astype(np.float32).ravel()
