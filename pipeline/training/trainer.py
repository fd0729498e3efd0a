"""Trains a network on a set of images, as often as asked, compiling it once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from keras.callbacks import Callback
from keras.layers import BatchNormalization

from fitgap.augment import Augmenter
from fitgap.data.feed import Batching, Feed
from fitgap.data.source import PixelRange
from fitgap.data.store import Images
from fitgap.data.stratify import spread_sample
from fitgap.errors import reported
from fitgap.models import own
from fitgap.models.architecture import Architecture, ModelError, Weights
from fitgap.models.averaging import Average
from fitgap.models.networks import TunableNetwork
from fitgap.models.optimizers import OPTIMIZERS
from fitgap.models.strengths import Strengths
from fitgap.settings import Recipe
from fitgap.training import plan
from fitgap.training.callbacks import EarlyStopping, Observer, Scoring
from fitgap.training.checkpoint import Checkpoint
from fitgap.training.device.policy import Policy, policy_for
from fitgap.training.device.replicas import Replicas, SharedLossScale
from fitgap.training.device.transforms import fuse, fuse_normalisation
from fitgap.training.evaluator import Evaluator
from fitgap.training.features import Features
from fitgap.training.learner import Learner
from fitgap.training.records import Epoch
from fitgap.training.table import ImageTable

# Scoring costs a third as much as training, so the train curve follows a fixed sample.
CURVE_SAMPLE = 256
_STARTING_SAMPLE = 128


@dataclass(frozen=True)
class Trained:
    """The trainer's network holds `weights` until its next run.

    Attributes:
        stopped_early: for a run without early stopping, the run that it would have been with it.
    """

    weights: Weights
    strengths: Strengths
    history: list[Epoch]
    best_epoch: int
    stopped_early: "Trained | None" = None


class Trainer:
    """Owns the images, the augmentation and the compiled step.

    Args:
        inputs: the images, or for a frozen backbone their features.
        recipes: all that it will run. They have the same `plan.compilation_key`.
        train_count: the size of the largest training set that it will be given.
        policy: by default, the one for this machine.
        table: that of another trainer on the same inputs, so that the device holds them once.
        pixel_range: black and white in the user's arrays, which their own network may expect.
    """

    def __init__(
        self,
        inputs: Images | Features,
        labels: np.ndarray,
        class_count: int,
        recipes: Sequence[Recipe],
        train_count: int,
        policy: Policy | None = None,
        table: ImageTable | None = None,
        pixel_range: PixelRange | None = None,
    ) -> None:
        first = recipes[0]
        self.labels = labels
        self._features = features = inputs if isinstance(inputs, Features) else None
        self._rows = inputs.rows if isinstance(inputs, Features) else inputs
        shape = features.image_shape if features else self._rows.shape
        feature_count = features.rows.shape[-1] if features else 0
        architecture = plan.plan_architecture(first, shape, class_count, feature_count)
        self.policy = policy or policy_for(first)
        self.batching = Batching.even(train_count, first.batch_size, self.policy.replicas)
        self._replicas = Replicas(self.policy.replicas)
        with self._replicas.scope(), reported(ModelError):
            self.table = table or ImageTable(self._rows, self.policy)
            self._compile(own.described(architecture, pixel_range), recipes, train_count)
        self.evaluator = Evaluator(self.table, labels, features, self.policy)

    def _compile(self, architecture: Architecture, recipes: Sequence[Recipe], count: int) -> None:
        planned = [plan.plan_strengths(recipe, architecture, count) for recipe in recipes]
        self.network = TunableNetwork(architecture, planned, dtype=self.policy.dtype)
        self.architecture = self.network.architecture
        if architecture.own:
            example = self._rows[np.zeros(self.batching.width, int)]
            self.policy = self.policy.for_own_network(self.network, example, training=True)
        averages = any(strengths.weight_average for strengths in planned)
        self.learner = Learner(
            self.table,
            Augmenter([plan.plan_augmentation(recipe) for recipe in recipes]),
            self.network,
            Average(self.network.twin(self.policy.dtype)) if averages else None,
            augments_bytes=self.policy.xla or not self.policy.is_gpu,
        )
        self._optimizer = OPTIMIZERS[recipes[0].chosen("optimizer")](
            self.network.kernels,
            planned,
            self.network.backbone_weights,
            self.policy.precision,
            self.architecture.incoming_axes,
        )
        if self.policy.fuses_parts:
            self._fuse_parts(recipes[0].chosen("optimizer"))
        underflows = self.policy.precision == "float16"
        self.learner.compile(
            optimizer=SharedLossScale(self._optimizer) if underflows else self._optimizer,
            jit_compile=self.policy.xla,
            steps_per_execution=self.policy.steps_per_call(
                self.batching, self.table.pixels_per_image
            ),
        )
        self.learner.optimizer.build(self.learner.trainable_variables)
        self._fresh_state = [variable.numpy() for variable in self.learner.optimizer.variables]

    def run(
        self,
        recipe: Recipe,
        train: np.ndarray,
        dev: np.ndarray,
        seed: int,
        observers: Sequence[Observer] = (),
        curve_images: int = CURVE_SAMPLE,
        checkpoint: Checkpoint | None = None,
    ) -> Trained:
        """Train from scratch on the images at positions `train`, watching those at `dev`."""
        if len(train) > self.batching.steps * self.batching.width:
            raise ValueError(f"This trainer was built for fewer than {len(train)} images.")
        weight_seed, order_seed, draw_seed = np.random.SeedSequence(seed).generate_state(3).tolist()
        distinct = np.unique(train)
        strengths = plan.plan_strengths(recipe, self.architecture, len(distinct))
        schedule = plan.plan_schedule(recipe, self.batching.steps)
        starting = self._rows[spread_sample(distinct, self.labels, _STARTING_SAMPLE)]
        self.network.start_afresh(recipe.initializer, weight_seed, starting)
        self._tune(recipe, strengths, schedule, draw_seed)

        sample = spread_sample(distinct, self.labels, curve_images)
        self.evaluator.follow(self.learner.kept, recipe.test_flips, len(sample) + len(dev))
        scoring = Scoring(lambda: self.evaluator.score_both(sample, dev), observers)
        stopping = EarlyStopping(schedule, enforce=recipe.early_stop)
        feed = Feed(
            train,
            self.labels,
            self._class_weights(train, balanced=recipe.class_weights),
            self.batching,
            order_seed,
            self.table.streamed,
            self._features.training_rows(recipe) if self._features else [0],
        )
        first = checkpoint.resume(self.learner.resumable, scoring, stopping) if checkpoint else 0
        self._fit(feed, range(first, schedule.longest), [scoring, stopping, checkpoint])
        history = scoring.history
        stopped = Trained(
            stopping.best_network,
            strengths,
            history[: stopping.epochs_run],
            stopping.best_epoch + 1,
        )
        if recipe.early_stop:
            return stopped
        return Trained(self.learner.kept.snapshot(), strengths, history, len(history), stopped)

    def _fuse_parts(self, optimizer: str) -> None:
        for stage in self.learner.augmenter.stages:
            fuse(stage, "transform")
        for layer in self.network.body.layers:
            if isinstance(layer, BatchNormalization):
                fuse_normalisation(layer)
        if optimizer == "adam":  # Muon's time goes on matrix products, which XLA does no quicker
            fuse(self._optimizer, "apply")

    def _fit(self, feed: Feed, epochs: range, callbacks: list[Callback | None]) -> None:
        # Keras reads a few batches ahead to learn their shapes, so the feed outlasts the run.
        fed = range(epochs.start, epochs.stop + 2)
        self._replicas.vary_seeds(self.learner.variables)
        with self._replicas.scope():
            self.learner.fit(
                feed.for_backend(self.policy.backend, fed),
                initial_epoch=epochs.start,
                epochs=epochs.stop,
                steps_per_epoch=self.batching.steps,
                callbacks=[callback for callback in callbacks if callback],
                shuffle=False,
                verbose=0,
            )

    def _tune(
        self, recipe: Recipe, strengths: Strengths, schedule: plan.Schedule, seed: int
    ) -> None:
        learner = self.learner
        self.network.tune(strengths)
        self.network.reseed(seed)
        learner.augmenter.tune(plan.plan_augmentation(recipe), seed)
        learner.smoothing.value.assign(float(strengths.label_smoothing))
        if learner.average is not None:
            learner.average.start(self.network, strengths.weight_average)
        # One by one, because under loss scaling `set_weights` skips the inner optimiser.
        for variable, value in zip(learner.optimizer.variables, self._fresh_state, strict=True):
            variable.assign(value)
        annealed_steps = schedule.anneals * schedule.longest * self.batching.steps
        self._optimizer.tune(strengths, recipe.chosen("learning_rate"), annealed_steps)

    def _class_weights(self, train: np.ndarray, balanced: bool) -> np.ndarray:
        counts = np.bincount(self.labels[train], minlength=self.architecture.class_count)
        return len(train) / (len(counts) * counts.clip(1)) if balanced else np.ones(len(counts))
