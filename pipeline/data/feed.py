"""Shuffled batches for `fit`: through tf.data on TensorFlow, and plain Python elsewhere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import numpy as np

from fitgap.data.store import Images

Batch = tuple[np.ndarray, ...]

_PARALLEL_READS, _BLOCKS_AHEAD = 2, 2
_ENDLESS = 2**40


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
        block_steps: how many batches are joined into a block, for one call into the backend.
    """

    positions: np.ndarray
    labels: np.ndarray
    class_weights: np.ndarray
    batching: Batching
    seed: int
    streamed: Images | None = None
    views: Sequence[int] = (0,)
    block_steps: int = 1

    @property
    def blocks_per_epoch(self) -> int:
        return self.batching.steps // self.block_steps

    def block(self, number: int) -> Batch:
        """Return a run's block of this number, counted from 0 through all its epochs."""
        epoch, place = divmod(number, self.blocks_per_epoch)
        size = self.block_steps * self.batching.width
        rows, *rest = (each[place * size :][:size] for each in self._recently_shuffled(epoch))
        return (rows if self.streamed is None else self.streamed[rows], *rest)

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
        showings = (self._first_showings[positions] + epoch).astype(np.int32)
        rows = positions + np.array(self.views, np.int32)[showings % len(self.views)]
        return rows.ravel(), showings.ravel(), labels.ravel(), weights.astype(np.float32).ravel()

    @cached_property
    def _first_showings(self) -> np.ndarray:
        return np.random.default_rng(self.seed).integers(2**16, size=len(self.labels))

    @cached_property
    def _recently_shuffled(self) -> Any:
        return lru_cache(2)(self.shuffled)


class Feeder:
    """Hands one feed after another to a backend's `fit`. All their blocks must have one shape."""

    def __init__(self, backend: str) -> None:
        self._backend = backend

    def blocks(self, feed: Feed, first_epoch: int = 0) -> Any:
        """Return a feed's blocks without end, each wrapped so that Keras keeps it whole."""
        self._feed, self._first = feed, first_epoch * feed.blocks_per_epoch
        if self._backend == "tensorflow":
            return self._dataset
        return ((feed.block(number),) for number in count(self._first))

    @cached_property
    def _dataset(self) -> Any:
        """One serves every feed, since tracing another takes as long as a short run on a GPU."""
        import tensorflow as tf

        example = self._feed.block(0)

        def block(number: int) -> Batch:
            return self._feed.block(self._first + int(number))

        def read(number: Any) -> tuple[Any, ...]:
            # Dataset.shuffle has an order that JAX could not share, nor a resumed run repeat.
            columns = tf.numpy_function(block, [number], [each.dtype for each in example])
            return (tuple(map(tf.ensure_shape, columns, (each.shape for each in example))),)

        options = tf.data.Options()
        options.autotune.enabled = False  # closing a tuned iterator waits for the tuner to wake
        return (
            tf.data.Dataset.range(_ENDLESS)
            .map(read, num_parallel_calls=_PARALLEL_READS, deterministic=True)
            .prefetch(_BLOCKS_AHEAD)
            .with_options(options)
        )
