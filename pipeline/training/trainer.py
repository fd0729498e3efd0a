"""Fits by gradient descent, through Keras's `fit`, compiling once for each architecture."""

from collections.abc import Callable
from functools import partial

import numpy as np
from keras.callbacks import Callback, LambdaCallback
from keras.layers import BatchNormalization

from fitgap.data.feed import Batching, Feed
from fitgap.data.store import Images
from fitgap.data.stratify import spread_sample
from fitgap.errors import reported
from fitgap.models.architecture import ModelError
from fitgap.models.network import TunableNetwork, values_of
from fitgap.models.regularisers.dropout import TunableDropout
from fitgap.models.values import Weights
from fitgap.settings import Recipe
from fitgap.training import plan
from fitgap.training.callbacks import EarlyStopping, Observer, Scoring
from fitgap.training.checkpoint import Checkpoint
from fitgap.training.device.fusion import FusedBatchNormalization, SkippedDropout
from fitgap.training.device.hardware import exact_float32
from fitgap.training.device.policy import Policy, policy_for
from fitgap.training.device.replicas import Replicas
from fitgap.training.device.resident import DeviceImages
from fitgap.training.fitting import Fit, Until, Workload
from fitgap.training.learner import Learner
from fitgap.training.scorer import Scorer

_STARTING_SAMPLE = 128


class Trainer:
    """A `Fitter` for any recipe of a workload.

    Args:
        policy_for: says how to compute a recipe on this machine.
        curve_images: how many training images the train curve follows. Scoring them all would
            cost a third as much as training.
        checkpoint: saves a fit as it goes, and carries on with one that was interrupted.
    """

    def __init__(
        self,
        workload: Workload,
        policy_for: Callable[[Recipe], Policy] = policy_for,
        curve_images: int = 256,
        observer: Observer | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self._workload, self._policy_for, self._curve_images = workload, policy_for, curve_images
        self._observer, self._checkpoint = observer, checkpoint
        self._on_device: dict[int, DeviceImages] = {}
        self._learners: dict[object, Learner] = {}
        self._scorers: dict[int, Scorer] = {}

    @exact_float32()
    def fit(
        self,
        recipe: Recipe,
        train: np.ndarray,
        dev: np.ndarray,
        seed: int,
        until: Until | None = None,
    ) -> Fit:
        """Train afresh on the images at positions `train`, and let those at `dev` choose."""
        if len(train) > self._workload.train_count:
            raise ValueError(f"This trainer was made for fewer than {len(train)} images.")
        learner = self.learner_for(recipe)
        labels, distinct = self._workload.labels, np.unique(train)
        network, steps = learner.network, learner.batching.steps
        strengths = plan.plan_strengths(recipe, network.architecture, len(distinct))
        schedule = plan.plan_schedule(recipe, steps)
        weight_seed, order_seed, draw_seed = np.random.SeedSequence(seed).generate_state(3).tolist()
        starting = self._inputs(recipe)[spread_sample(distinct, labels, _STARTING_SAMPLE)]
        network.start_afresh(recipe.initializer, weight_seed, starting)
        annealed_steps = schedule.longest * steps if schedule.anneals else 0
        learner.reset(recipe, strengths, annealed_steps, draw_seed)

        curve = spread_sample(distinct, labels, self._curve_images)
        scorer = self._scorer_for(recipe, learner, len(curve) + len(dev))

        # In shared batches, which saves padding and a trip to the device.
        measure = scorer.watching(np.concatenate([curve, dev]), recipe.test_flips)
        scoring = Scoring(measure, len(curve), self._observer)
        stopping = EarlyStopping(schedule, scoring, enabled=recipe.early_stop)

        def fit_of(weights: Weights, epoch: int) -> Fit:
            logits, history = partial(scorer.logits, weights, recipe.test_flips), [*scoring.history]
            return Fit(network.architecture, strengths, weights, history, epoch, logits)

        def ask_until(*_: object) -> None:
            if until and until(fit_of(scoring.weights, len(scoring.history))):
                learner.stop_training = True

        feed = self._feed(recipe, learner, train, order_seed)
        self._run_epochs(learner, feed, scoring, stopping, LambdaCallback(on_epoch_end=ask_until))
        if recipe.early_stop:
            return fit_of(values_of(stopping.best_kept), stopping.best_epoch + 1)
        return fit_of(values_of(learner.snapshot().weights), len(scoring.history))

    @reported(ModelError)
    def learner_for(self, recipe: Recipe) -> Learner:
        """Return the compiled model for a recipe, which others with its key share."""
        work = self._workload
        if (key := plan.compilation_key(recipe, work.problem)) not in self._learners:
            recipes = [r for r in work.recipes if plan.compilation_key(r, work.problem) == key]
            policy = self._policy_for(recipe)
            with Replicas(policy.replicas).scope():
                self._learners[key] = self._compile(recipes, policy)
        return self._learners[key]

    def _compile(self, recipes: list[Recipe], policy: Policy) -> Learner:
        work, inputs = self._workload, self._inputs(recipes[0])
        if id(inputs) not in self._on_device:
            self._on_device[id(inputs)] = DeviceImages(inputs, policy.resident_bytes)
        architecture = plan.plan_architecture(recipes[0], work.problem)
        planned = [plan.plan_strengths(each, architecture, work.train_count) for each in recipes]
        normalisation = FusedBatchNormalization if policy.fuses_parts else BatchNormalization
        is_ever_off = not all(any(strengths["dropout"]) for strengths in planned)
        dropout = SkippedDropout if is_ever_off and policy.fuses_parts else TunableDropout
        network = TunableNetwork(
            architecture, planned, inputs.shape[1:], normalisation, dropout, dtype=policy.dtype
        )
        batching = Batching.even(work.train_count, recipes[0].batch_size, policy.replicas)
        if architecture.has_foreign_layers:
            example = inputs[np.zeros(batching.width, int)]
            policy = policy.for_foreign_layers(network, example, training=True)
        return Learner(self._on_device[id(inputs)], network, recipes, planned, policy, batching)

    def _inputs(self, recipe: Recipe) -> Images:
        features = self._workload.features_for(recipe)
        return features.rows if features else self._workload.images

    def _scorer_for(self, recipe: Recipe, learner: Learner, usual_count: int) -> Scorer:
        if id(learner) not in self._scorers:
            labels, features = self._workload.labels, self._workload.features_for(recipe)
            self._scorers[id(learner)] = Scorer(
                learner.network, learner.images, labels, features, learner.policy, usual_count
            )
        return self._scorers[id(learner)]

    def _feed(self, recipe: Recipe, learner: Learner, train: np.ndarray, seed: int) -> Feed:
        work, features = self._workload, self._workload.features_for(recipe)
        counts = np.bincount(work.labels[train], minlength=work.problem.class_count)
        balancing = len(train) / (len(counts) * counts.clip(1))
        return Feed(
            train,
            work.labels,
            balancing if recipe.class_weights else np.ones(len(counts)),
            learner.batching,
            seed,
            learner.images.streamed,
            features.training_rows(recipe) if features else [0],
            learner.block_steps,
        )

    def _run_epochs(
        self,
        learner: Learner,
        feed: Feed,
        scoring: Scoring,
        stopping: EarlyStopping,
        *more: Callback,
    ) -> None:
        callbacks, first, last = [scoring, stopping, *more], 0, stopping.schedule.longest
        if self._checkpoint:
            first = self._checkpoint.resume(learner.resumable, scoring, stopping)
            callbacks.append(self._checkpoint)
        replicas = Replicas(learner.policy.replicas)
        replicas.vary_seeds(learner.variables)
        with replicas.scope():
            learner.fit(
                learner.feeder.blocks(feed, first),
                initial_epoch=first,
                epochs=last,
                steps_per_epoch=feed.blocks_per_epoch,
                callbacks=callbacks,
                shuffle=False,
                verbose=0,
            )
