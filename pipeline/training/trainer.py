"""Trains a network on a set of images, as often as asked, compiling it once."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np

from fitgap.augment import RandomWarp
from fitgap.data.feed import Batching, Feed
from fitgap.data.store import Images
from fitgap.data.stratify import spread_sample
from fitgap.models.networks import TunableNetwork, initial_weights
from fitgap.models.optimizers import OPTIMIZERS
from fitgap.models.strengths import Strengths
from fitgap.settings import Recipe
from fitgap.training import plan
from fitgap.training.callbacks import EarlyStopping, Observer, Scoring
from fitgap.training.compiled import ImageTable, Learner, Scorer
from fitgap.training.device import Policy, choose_policy, detect_hardware
from fitgap.training.metrics import Score, score
from fitgap.training.records import Epoch

# Scoring costs a third as much as training, so the train curve follows a fixed sample.
CURVE_SAMPLE = 512


@dataclass(frozen=True)
class Run:
    """The trainer's network holds `weights` until its next run.

    Attributes:
        stopped_early: for a run without early stopping, the run that it would have been with it.
    """

    weights: list[np.ndarray]
    strengths: Strengths
    history: list[Epoch]
    best_epoch: int
    stopped_early: "Run | None" = None


class Trainer:
    """Owns the images, the augmentation and the compiled step.

    Args:
        recipes: all that it will run. They share the first one's network, optimiser, batch size
            and precision, and may differ in everything else.
        train_count: the size of the largest training set that it will be given.
        policy: by default, the one for this machine.
    """

    def __init__(
        self,
        images: Images,
        labels: np.ndarray,
        class_count: int,
        recipes: Sequence[Recipe],
        train_count: int,
        policy: Policy | None = None,
    ) -> None:
        first = recipes[0]
        self.labels = labels
        self.architecture = plan.plan_architecture(first, images.shape, class_count)
        self.batching = Batching.even(train_count, first.batch_size)
        self.policy = policy or choose_policy(
            detect_hardware(), bool(self.architecture.filters), first.precision
        )
        planned = [plan.plan_strengths(r, self.architecture, train_count) for r in recipes]
        self.network = TunableNetwork(self.architecture, planned, dtype=self.policy.dtype)
        self.table = ImageTable(images, self.policy)
        augments = any(recipe.augment for recipe in recipes)
        self.warp = RandomWarp(dtype=self.policy.dtype) if augments else None
        self._scorer: Scorer | None = None
        self._exact_scorer: Scorer | None = None

        self._optimizer = OPTIMIZERS[first.optimizer](self.network.kernels, planned)
        self.learner = Learner(self.table, self.warp, self.network)
        self.learner.compile(
            optimizer=self._optimizer,
            loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True, dtype="float32"),
            jit_compile=self.policy.xla,
            steps_per_execution=self.policy.steps_per_call(
                self.batching, self.table.pixels_per_image
            ),
        )
        # In float16 Keras wraps the optimiser in a loss scaler, whose state must start afresh too.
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
    ) -> Run:
        """Train from scratch on the images at positions `train`, watching those at `dev`."""
        if len(train) > self.batching.steps * self.batching.width:
            raise ValueError(f"This trainer was built for fewer than {len(train)} images.")
        weight_seed, order_seed, draw_seed = np.random.SeedSequence(seed).generate_state(3).tolist()
        distinct = np.unique(train)
        strengths = plan.plan_strengths(recipe, self.architecture, len(distinct))
        self._reset(recipe, strengths, weight_seed, draw_seed)

        schedule = plan.plan_schedule(recipe, self.batching.steps)
        sample = spread_sample(distinct, self.labels, curve_images)
        self._scorer = self._scorer or Scorer(self.table, self.network, self.policy, len(dev))
        scoring = Scoring(lambda: self.score(sample), lambda: self.score(dev), strengths, observers)
        stopping = EarlyStopping(schedule, enforce=recipe.early_stop)
        class_weights = self._class_weights(train, balanced=recipe.class_weights)
        feed = Feed(
            train, self.labels, class_weights, self.batching, order_seed, self.table.streamed
        )
        # Keras reads a few batches ahead to learn their shapes, so the feed outlasts the run.
        epochs = range(schedule.longest + 2)
        self.learner.fit(
            feed.dataset(epochs) if self.policy.backend == "tensorflow" else feed.batches(epochs),
            epochs=schedule.longest,
            steps_per_epoch=self.batching.steps,
            callbacks=[scoring, stopping],
            shuffle=False,
            verbose=0,
        )
        history = scoring.history
        stopped = Run(
            stopping.best_network,
            strengths,
            history[: stopping.epochs_run],
            stopping.best_epoch + 1,
        )
        if recipe.early_stop:
            return stopped
        return Run(self.network.snapshot(), strengths, history, len(history), stopped)

    def logits(self, positions: np.ndarray) -> np.ndarray:
        """The network's present answers, in inference mode."""
        if self._scorer is None:
            raise RuntimeError("Nothing has been trained yet.")
        return (self._exact_scorer or self._scorer).outputs_for(positions)

    def score(self, positions: np.ndarray) -> Score:
        return score(self.logits(positions), self.labels[positions])

    def score_in_float32(self) -> None:
        """Until the next run, score exactly as the exported model would."""
        if self._scorer is not None and self.policy.precision != "float32":
            exact = TunableNetwork(self.architecture, planned=[], dtype="float32")
            exact.restore(self.network.snapshot())
            self._exact_scorer = Scorer(self.table, exact, self.policy, self._scorer.width)

    def _reset(
        self, recipe: Recipe, strengths: Strengths, weight_seed: int, draw_seed: int
    ) -> None:
        self.network.restore(initial_weights(self.architecture, recipe.initializer, weight_seed))
        self.network.tune(strengths)
        self._exact_scorer = None
        self.learner.optimizer.set_weights(self._fresh_state)
        self._optimizer.tune(strengths, recipe.step_size)
        if self.warp is not None:
            self.warp.configure(*plan.plan_warp(recipe))
            self.warp.seed_generator.state.assign([draw_seed % 2**30, 0])
        self.network.reseed(draw_seed)

    def _class_weights(self, train: np.ndarray, balanced: bool) -> np.ndarray:
        counts = np.bincount(self.labels[train], minlength=self.architecture.class_count)
        return len(train) / (len(counts) * counts.clip(1)) if balanced else np.ones(len(counts))
