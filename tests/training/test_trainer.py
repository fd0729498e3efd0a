from dataclasses import replace

import keras
import numpy as np
import pytest

from fitgap.errors import FitgapError
from fitgap.models.network import values_of
from fitgap.settings import Recipe
from fitgap.training.callbacks import EarlyStopping, Scoring
from fitgap.training.device.hardware import Hardware
from fitgap.training.device.policy import choose_policy, policy_for
from fitgap.training.learner import Learner
from fitgap.training.plan import Schedule
from support import needs_tensorflow, scored, tinted, trainer_for

pytestmark = pytest.mark.both_backends

IMAGES, LABELS = tinted(70, classes=3, tint=12)
TRAIN, DEV = np.arange(47), np.arange(47, 70)
FULL = Recipe(
    widths=(4, 24),
    reg=("l2", "l1", "dropout", "max-norm", "label-smoothing", "weight-average"),
    augment=("flip", "zoom", "shift", "rotate", "jitter", "cutout", "mixup", "cutmix"),
    weight_decay=0.01,
    learning_rate=0.01,
    batch_size=8,
    epochs=3,
    early_stop=False,
    precision="float32",
)
BARE = replace(FULL, reg=(), augment=(), weight_decay=0)


def make(*recipes, policy=None):
    return trainer_for(IMAGES, LABELS, recipes, len(TRAIN), policy)


def flat(run):
    return np.hstack([weight.ravel() for weight in run.weights.values()])


@pytest.fixture(scope="module")
def trainer():
    return make(FULL)


def test_the_gap_is_exactly_zero_when_dev_is_the_training_set(trainer):
    run = trainer.fit(FULL, TRAIN, TRAIN, seed=0)
    assert all(e.train_loss == e.dev_loss and e.penalty > 0 for e in run.history)


def test_a_fit_answers_alike_whatever_is_fitted_after_it_and_leaves_the_live_network(trainer):
    first = trainer.fit(FULL, TRAIN, DEV, seed=1)
    before = first.logits(DEV)
    second = trainer.fit(BARE, TRAIN, DEV, seed=2)
    assert np.array_equal(first.logits(DEV), before) and not np.allclose(second.logits(DEV), before)
    np.testing.assert_equal(values_of(trainer.learner_for(FULL).network.state), second.weights)


def test_a_seed_repeats_a_run_and_another_does_not(trainer):
    first, other, again = (flat(trainer.fit(FULL, TRAIN, DEV, seed)) for seed in (1, 2, 1))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_each_strength_takes_effect_with_no_new_trace(monkeypatch):
    fresh, traces = make(FULL, replace(BARE, augment=("alternate-flip",))), []
    fresh.learner_for(FULL)  # Keras reads the signature of `call` when a model is made
    call = Learner.call
    monkeypatch.setattr(Learner, "call", lambda *a, **k: traces.append(1) or call(*a, **k))
    bare = flat(fresh.fit(BARE, TRAIN, DEV, seed=0))
    traces_at_first = len(traces)
    for change in (
        *({"reg": (name,)} for name in FULL.reg),
        *({"augment": (name,)} for name in (*FULL.augment, "alternate-flip")),
        {"schedule": "linear"},
        {"weight_decay": 0.5},
        {"learning_rate": 0.002},
    ):
        assert not np.allclose(flat(fresh.fit(replace(BARE, **change), TRAIN, DEV, 0)), bare), (
            change
        )
    assert np.array_equal(flat(fresh.fit(BARE, TRAIN, DEV, seed=0)), bare)
    assert len(traces) == traces_at_first > 0
    np.testing.assert_allclose(flat(make(BARE).fit(BARE, TRAIN, DEV, seed=0)), bare, atol=1e-5)


def test_strengths_act_on_their_own_layers(trainer):
    recipe = replace(BARE, reg=("l1", "max-norm"), l1=(0, 0.01, 0), max_norm=0.5)
    convolution, dense, output = (
        (fit := trainer.fit(recipe, TRAIN, DEV, 0)).architecture.kernels(fit.weights).values()
    )
    assert (dense == 0).mean() > 0.3
    assert convolution.all() and output.all()
    assert np.linalg.norm(convolution.reshape(-1, 4), axis=0).max() <= 0.5 + 1e-6


def test_early_stopping_restores_the_epoch_with_the_lowest_data_loss(trainer):
    recipe = replace(BARE, reg=("l2",), epochs=200, early_stop=True, patience=30, min_steps=0)
    run = trainer.fit(recipe, TRAIN, DEV, seed=0)
    losses = [epoch.dev_loss for epoch in run.history]
    assert run.best_epoch == np.argmin(losses) + 1 == len(losses) - 30 // 6
    assert scored(run, LABELS, DEV).loss == pytest.approx(min(losses), rel=1e-6)
    assert not any(w.shape == IMAGES.shape for w in run.weights.values())


def test_a_run_is_not_stopped_before_its_shortest_nor_keeps_its_warm_up(trainer):
    stopping = EarlyStopping(Schedule(longest=50, shortest=9, patience=2), Scoring(None, 0, None))
    stopping.set_model(learner := trainer.learner_for(FULL))
    stopping.on_train_begin()
    stops = []
    for epoch in range(9):
        stopping.on_epoch_end(epoch, {"dev_loss": 1.0 + epoch})
        stops.append(learner.stop_training)
    assert stops[3:] == [False] * 5 + [True]
    assert stopping.best_epoch == 3


def test_a_diverging_loss_is_one_clear_error_and_spoils_no_later_run(trainer):
    with pytest.raises(FitgapError, match=r"NaN.*--learning-rate"):
        trainer.fit(replace(BARE, learning_rate=1e30), TRAIN, DEV, seed=0)
    assert np.isfinite(flat(trainer.fit(FULL, TRAIN, DEV, seed=0))).all()


def test_streaming_gives_the_resident_answer(trainer):
    streaming = make(FULL, policy=replace(policy_for(FULL), resident_bytes=0))
    assert streaming.learner_for(FULL).images.streamed is IMAGES
    assert trainer.learner_for(FULL).images.streamed is None
    runs = (each.fit(FULL, TRAIN, DEV, seed=0) for each in (streaming, trainer))
    np.testing.assert_allclose(*map(flat, runs), atol=1e-6)


@needs_tensorflow
@pytest.mark.parametrize("recipe", [FULL, replace(BARE, model="fastnet", widths=(16,))])
def test_fused_parts_give_the_plain_answer(recipe):
    policies = (replace(policy_for(FULL), fuses_parts=fused) for fused in (False, True))
    plain, fused = (make(recipe, policy=each).fit(recipe, TRAIN, DEV, 0) for each in policies)
    np.testing.assert_allclose(flat(plain), flat(fused), atol=1e-4)
    assert plain.history[-1].dev_loss == pytest.approx(fused.history[-1].dev_loss, abs=1e-4)


def test_the_gpu_policy_gives_the_plain_paths_answer(trainer):
    gpu = Hardware(keras.backend.backend(), "imitated", True, True, memory=2**30)
    compiled = make(FULL, policy=choose_policy(gpu, heavy=True, precision="float32"))
    learner = compiled.learner_for(FULL)
    assert learner.jit_compile and learner.block_steps == 6
    # XLA draws other random numbers than TensorFlow does, so nothing random is on.
    recipe = replace(FULL, reg=("l2", "l1", "max-norm"), augment=())
    runs = (each.fit(recipe, TRAIN, DEV, seed=0) for each in (compiled, trainer))
    np.testing.assert_allclose(*map(flat, runs), atol=2e-3)
    assert int(learner.optimizer.iterations.numpy()) == 3 * 6


@pytest.mark.parametrize(
    "model", [{}, {"model": "fastnet", "widths": (16,), "learning_rate": 0.05}]
)
def test_everything_compiles_and_learns_under_the_gpu_policy(model):
    images, labels = tinted(70, classes=3, tint=90)
    recipe = replace(FULL, **model, epochs=15, test_flips=True)
    gpu = Hardware(keras.backend.backend(), "imitated", True, True, memory=2**30)
    trainer = trainer_for(images, labels, [recipe], len(TRAIN), choose_policy(gpu, heavy=True))
    assert scored(trainer.fit(recipe, TRAIN, DEV, seed=0), labels, DEV).accuracy > 0.9


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_low_precision_learns_and_keeps_float32_weights(precision):
    images, labels = tinted(70, classes=3)
    recipe = replace(FULL, precision=precision, epochs=20)
    trainer = trainer_for(images, labels, [recipe], len(TRAIN))
    run = trainer.fit(recipe, TRAIN, DEV, seed=0)
    rough, exact = (scored(run, labels, DEV, exact) for exact in (False, True))
    assert {weight.dtype for weight in run.weights.values()} == {np.dtype("float32")}
    assert exact.accuracy > 0.9
    assert 0 < abs(exact.loss - rough.loss) < 0.02


def test_a_run_that_is_ended_from_outside_is_the_start_of_the_whole_one(trainer):
    recipe, shown = replace(BARE, epochs=6), []
    whole = trainer.fit(recipe, TRAIN, DEV, 0, until=shown.append)
    ended = trainer.fit(recipe, TRAIN, DEV, 0, until=lambda fit: fit.best_epoch == 4)
    assert len(whole.history) == 6 and ended.history == whole.history[:4] == shown[3].history
    assert np.array_equal(ended.logits(DEV), shown[3].logits(DEV))
    assert not np.array_equal(ended.logits(DEV), whole.logits(DEV))


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_a_trainer_forgets_each_run_under_the_gpu_policy(precision):
    recipe = replace(FULL, model="fastnet", widths=(8,), augment=("flip",), learning_rate=0.05)
    gpu = Hardware(keras.backend.backend(), "imitated", True, True, memory=2**30)
    trainer = make(recipe, policy=choose_policy(gpu, True, precision))
    first, other, again = (flat(trainer.fit(recipe, TRAIN, DEV, seed)) for seed in (1, 2, 1))
    assert np.array_equal(first, again) and not np.allclose(first, other)
    assert int(trainer.learner_for(recipe).optimizer.iterations.numpy()) <= 3 * 6
