"""The Keras model that is compiled once and fitted many times."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from fitgap.augment import Augmenter
from fitgap.data.feed import Batching, Feeder
from fitgap.models.network import TunableNetwork
from fitgap.models.optimizers import OPTIMIZERS
from fitgap.models.regularisers import RULES
from fitgap.models.regularisers.rules import Hyperparameter, LabelRule
from fitgap.models.regularisers.weight_average import WeightAverage
from fitgap.models.values import Strengths, Tensor, Weights
from fitgap.settings import Recipe
from fitgap.training.device.fusion import fused
from fitgap.training.device.policy import Policy
from fitgap.training.device.replicas import SharedLossScale
from fitgap.training.device.resident import DeviceImages
from fitgap.training.device.transforms import compiled_with_weights, repeated
from fitgap.training.features import step_amounts
from fitgap.training.plan import plan_optimisation

_LABEL_RULES = [rule for rule in RULES if isinstance(rule, LabelRule)]


class Snapshot(NamedTuple):
    """A network at the end of an epoch. It stays on the device, and later steps leave it alone.

    Attributes:
        weights: those that are scored and exported.
        sizes: the penalty, and then the norm of each kernel.
    """

    weights: Weights
    sizes: Tensor


class Learner(keras.Model):
    """Fetches, augments, classifies and adds the loss, for each of a feed's batches.

    Args:
        recipes, planned: all that it will be reset to, and their strengths.
    """

    def __init__(
        self,
        images: DeviceImages,
        network: TunableNetwork,
        recipes: Sequence[Recipe],
        planned: Sequence[Strengths],
        policy: Policy,
        batching: Batching,
    ) -> None:
        super().__init__(dtype="float32")
        fusion = {"fuse": fused} if policy.fuses_parts else {}
        averages = any(strengths["weight_average"] for strengths in planned)
        self.images, self.policy, self.batching = images, policy, batching
        self.augmenter = Augmenter([*map(step_amounts, recipes)], **fusion)
        self.network = network
        self.average = WeightAverage(network.state) if averages else None
        self.label_strengths = {rule.name: Hyperparameter() for rule in _LABEL_RULES}
        self.built = True

        kind = OPTIMIZERS[plan_optimisation(recipes[0]).optimizer]
        self.regularised = kind(network, planned, policy.precision, **fusion)
        underflows = policy.precision == "float16"
        self.block_steps = policy.steps_per_call(
            batching, images.pixels_per_image, streams=images.streamed is not None
        )
        self.feeder = Feeder(policy.backend)
        self.compile(
            optimizer=SharedLossScale(self.regularised) if underflows else self.regularised,
            jit_compile=policy.xla,
        )
        self.optimizer.build(self.trainable_variables)
        self._fresh_optimizer = [variable.numpy() for variable in self.optimizer.variables]
        read = [*network.variables, *(self.average.variables if self.average else ())]
        self._snapshot = compiled_with_weights(self._take_snapshot, [], read, policy.xla)

    @property
    def resumable(self) -> list[keras.Variable]:
        """All that changes in a run: weights, random state and the optimiser's own."""
        images = {id(variable) for variable in self.images.variables}
        return [v for v in (*self.variables, *self.optimizer.variables) if id(v) not in images]

    def reset(self, recipe: Recipe, strengths: Strengths, annealed_steps: int, seed: int) -> None:
        """Forget the last run, and take the settings of the next. The weights are set apart."""
        self.network.tune(strengths, seed)
        self.augmenter.tune(step_amounts(recipe), seed)
        for name, strength in self.label_strengths.items():
            strength.assign(strengths[name])
        if self.average is not None:
            self.average.start(self.network.state, strengths["weight_average"])
        # One by one, because under loss scaling `set_weights` skips the inner optimiser.
        for variable, value in zip(self.optimizer.variables, self._fresh_optimizer, strict=True):
            variable.assign(value)
        rate = plan_optimisation(recipe, annealed_steps).learning_rate
        self.regularised.tune(strengths, rate, annealed_steps)

    def snapshot(self) -> Snapshot:
        """Return the network as it stands, without waiting for the device."""
        weights, sizes = self._snapshot([])
        return Snapshot({name: weights[name] for name in self.network.state}, sizes)  # JAX sorts

    def _take_snapshot(self) -> Snapshot:
        live = self.network.state
        kept = self.average.result(live) if self.average else live
        weights = {name: ops.copy(each) for name, each in kept.items()}
        kernels = self.network.architecture.kernels(weights).values()
        norms = (ops.sqrt(ops.sum(ops.square(kernel))) for kernel in kernels)
        return Snapshot(weights, ops.stack([self.network.penalty(), *norms]))

    def train_step(self, *arguments: Any) -> Any:
        """Take a step on each batch of a block. Keras's own loop of steps runs on the host."""
        return repeated(super().train_step, self.block_steps, *arguments)

    # Nothing reads Keras's running loss, whose upkeep takes the host longer than a small epoch.
    def reset_metrics(self) -> None:
        pass

    def get_metrics_result(self) -> dict[str, Tensor]:
        return {}

    def call(self, batch: tuple[Tensor, ...], training: bool = False) -> Tensor:
        inputs, showings, labels, weights = batch
        targets = ops.one_hot(labels, self.network.architecture.class_count, dtype="float32")
        for rule in _LABEL_RULES:
            targets = rule.targets(targets, self.label_strengths[rule.name].value)
        images = self.images(inputs)
        if self.policy.is_gpu and not self.policy.xla:  # only XLA can gather bytes on a GPU
            images = ops.cast(images, "float32")
        # The weights go in before any mixing, so that each label keeps its own.
        images, targets = self.augmenter(images, targets * weights[:, None], showings)
        if self.average is not None:
            self.average.before_step(self.network.state)
        logits = self.network(images, training=training)
        self.add_loss(-ops.mean(ops.sum(targets * ops.log_softmax(logits), axis=1)))
        return logits
