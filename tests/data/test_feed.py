from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitgap.data.feed import Batching, Feed, Feeder
from support import needs_tensorflow, tinted


@given(st.integers(1, 300), st.integers(1, 70), st.integers(0, 99))
def test_an_epoch_shows_each_image_once_in_equal_batches(count, batch_size, seed):
    batching = Batching.even(count, batch_size)
    feed = Feed(np.arange(count) * 2, np.arange(600) % 3, np.ones(3), batching, seed)
    positions, showings, labels, weights = (x.reshape(batching.steps, -1) for x in feed.shuffled(0))
    assert positions.shape[1] <= batch_size
    assert sorted(positions[weights > 0]) == list(range(0, 2 * count, 2))
    assert np.array_equal(labels, positions % 3)
    assert np.ptp((weights > 0).sum(axis=1)) <= 1
    np.testing.assert_allclose(weights.mean(axis=1), 1, rtol=1e-6)
    later, later_showings, *_ = feed.shuffled(1)
    count_of = dict(zip(positions.flat, showings.flat, strict=True))
    assert [count_of[at] + 1 for at in later.flat] == list(later_showings.flat)


@needs_tensorflow
@pytest.mark.parametrize("streams", [False, True])
def test_tf_data_yields_the_same_batches(streams):
    images, labels = tinted(21)
    feed = Feed(np.arange(21), labels, np.ones(2), Batching.even(21, 4), 0, [None, images][streams])
    feeder = Feeder("tensorflow")
    batches = list(islice(feeder.blocks(feed).as_numpy_iterator(), 12))
    np.testing.assert_equal(batches, list(islice(Feeder("jax").blocks(feed), 12)))
    assert batches[0][0][0].dtype == (np.uint8 if streams else np.int32)
    assert not np.array_equal(batches[0][0][0], batches[6][0][0])

    other = replace(feed, seed=1)
    resumed = next(feeder.blocks(other, first_epoch=1).as_numpy_iterator())
    np.testing.assert_equal(resumed, (other.block(6),))


def test_a_block_is_its_batches_in_order():
    single = Feed(np.arange(21), np.arange(21) % 2, np.ones(2), Batching.even(21, 4), 0)
    joined = np.hstack([single.block(number) for number in (9, 10, 11)])
    np.testing.assert_equal(joined, replace(single, block_steps=3).block(3))
