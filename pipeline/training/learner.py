"""The Keras model that is compiled once and fitted many times."""

from collections.abc import Sequence

import keras
from keras import ops

from fitgap.augment import Augmenter
from fitgap.data.feed import Batching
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
from fitgap.training.features import step_amounts
from fitgap.training.plan import plan_optimisation

_LABEL_RULES = [rule for rule in RULES if isinstance(rule, LabelRule)]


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
        self.compile(
            optimizer=SharedLossScale(self.regularised) if underflows else self.regularised,
            jit_compile=policy.xla,
            steps_per_execution=policy.steps_per_call(batching, images.pixels_per_image),
        )
        self.optimizer.build(self.trainable_variables)
        self._fresh_optimizer = [variable.numpy() for variable in self.optimizer.variables]

    @property
    def kept(self) -> Weights:
        """The variables that are scored and exported."""
        return self.average.means if self.average and self.average.is_on else self.network.state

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
        self.regularised.tune(strengths, plan_optimisation(recipe).learning_rate, annealed_steps)

    def finish_epoch(self) -> None:
        """Bring `kept` up to date with the last step."""
        if self.average and self.average.is_on:
            self.average.catch_up(self.network.state)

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
