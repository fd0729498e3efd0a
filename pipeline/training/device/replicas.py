"""Data-parallel training: each of several devices takes its share of every batch."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import keras

from fitgap.models.values import Tensor


class Replicas:
    def __init__(self, count: int) -> None:
        self._strategy = _strategy(count) if count > 1 else None

    def scope(self) -> AbstractContextManager[Any]:
        """Return the context in which variables are made and `fit` is called."""
        return self._strategy.scope() if self._strategy else nullcontext()

    def vary_seeds(self, variables: Iterable[keras.Variable]) -> None:
        """Keep TensorFlow's replicas from drawing alike. JAX draws once, for the whole batch."""
        if self._strategy and keras.backend.backend() == "tensorflow":
            for state in (each for each in variables if each.name == "seed_generator_state"):
                for number, own in enumerate(
                    self._strategy.experimental_local_results(state.value)
                ):
                    own.assign_add([number, 0])


class SharedLossScale(keras.optimizers.LossScaleOptimizer):
    """Skips a step on every replica if it overflowed on any. Keras asks only the first."""

    def check_finite(self, grads: list[Tensor]) -> Tensor:
        is_finite = super().check_finite(grads)
        if keras.backend.backend() == "jax":  # its gradients are summed over the devices already
            return is_finite
        import tensorflow as tf

        overflows = tf.cast(~is_finite, tf.float32)
        return tf.distribute.get_replica_context().all_reduce("sum", overflows) == 0


@cache  # two strategies in one process would mix up their collective operations
def _strategy(count: int) -> Any:
    if keras.backend.backend() == "jax":
        return keras.distribution.DataParallel(devices=keras.distribution.list_devices()[:count])
    import tensorflow as tf

    found = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy(found[:count])
