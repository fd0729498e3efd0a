"""A user's own network, in the forms in which people write them."""

import keras
import numpy as np
import pytest
from keras import layers

import fitgap
from fitgap.models.architecture import ModelError, Problem
from fitgap.models.network import TunableNetwork, values_of
from fitgap.models.own import OwnNetwork
from fitgap.models.stock import stock_model
from fitgap.settings import Recipe
from support import strengths_for, tinted

pytestmark = [pytest.mark.both_backends, pytest.mark.usefixtures("blank_charts")]

IMAGES, LABELS = tinted(40, tint=90)
QUICK = {"epochs": 1, "augment": "none"}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def network(*body, shape=(8, 8, 3)):
    head = [layers.Flatten(), layers.Dense(2, "softmax", name="last")]
    return keras.Sequential([keras.Input(shape), *body, *head])


def described(model, array_range=None, unfrozen=None):
    model.save("mine.keras")
    recipe = Recipe(network="mine.keras", unfrozen=unfrozen)
    return OwnNetwork.plan(recipe, Problem((8, 8), 2, array_range))


def stock(architecture, **strengths):
    chosen = strengths_for(architecture, **strengths)
    training = TunableNetwork(architecture, [chosen])
    training.tune(chosen)
    return stock_model(architecture, chosen, values_of(training.state)), training


def trained(layer):
    """`layer`, which must be built, as training would leave it."""
    for weight in layer.weights:
        weight.assign(weight + 5)
    return layer


def test_random_layers_are_off_in_the_saved_model_and_on_in_training():
    random = keras.Sequential([layers.RandomRotation(0.2), layers.RandomContrast(0.5)])
    body = [layers.RandomTranslation(0.2, 0.2), random, layers.Rescaling(1 / 255)]
    model, training = stock(described(network(*body)))
    model.save("model.keras")
    model = keras.saving.load_model("model.keras")
    assert np.array_equal(model(IMAGES), model(IMAGES))
    assert np.array_equal(model(IMAGES), model(IMAGES, training=False))
    assert np.array_equal(training(IMAGES), training(IMAGES))
    assert not np.allclose(training(IMAGES), training(IMAGES, training=True))


def test_penalties_reach_every_kind_of_kernel_in_training_and_in_the_saved_model():
    theirs = keras.regularizers.L2(0.5)
    nested = keras.Sequential([layers.DepthwiseConv2D(3), layers.Conv2DTranspose(4, 2)])
    body = [layers.SeparableConv2D(5, 3, pointwise_regularizer=theirs), nested]
    body += [layers.PReLU(), layers.Reshape((5, 20)), layers.GRU(3)]
    model, training = stock(described(network(*body)), l2=0.1, l1=0.2, max_norm=2)
    model.save("model.keras")
    saved = keras.saving.load_model("model.keras")
    kernels = [w.numpy() for w in saved.trainable_weights if w.name.endswith("kernel")]
    expected = sum(0.1 * np.sum(k**2) + 0.2 * np.abs(k).sum() for k in kernels)
    expected += 0.5 * np.sum(kernels[1] ** 2)
    assert len(kernels) == 7
    assert [float(sum(m.losses)) for m in (saved, training)] == pytest.approx([expected] * 2, 1e-5)
    axes = [tuple(w.constraint.axis) for w in saved.trainable_weights if w.constraint]
    assert axes == [(0, 1), (0, 1, 2), (0, 1), (0, 1, 3), (0,), (0,), (0,)]


def partly_unfrozen(nested, use_bias=True):
    low = layers.Conv2D(4, 3, name="low", trainable=False)
    top = layers.Conv2D(4, 3, name="top", use_bias=use_bias)
    model = network(keras.Sequential([low, top], name="base")) if nested else network(low, top)
    trained(top)
    return model, top


@pytest.mark.parametrize(("nested", "use_bias"), [(True, True), (True, False), (False, True)])
@pytest.mark.parametrize("head_is_trained", [False, True])
def test_unfrozen_layers_start_where_the_user_says(nested, use_bias, head_is_trained):
    model, top = partly_unfrozen(nested, use_bias)
    if head_is_trained:
        trained(model.get_layer("last"))
    with pytest.raises(ModelError, match=r"top is not frozen.*--unfrozen keep.*--unfrozen reset"):
        described(model)
    for choice in ("keep", "reset"):
        start = described(model, unfrozen=choice).starting_weights(None, 0, IMAGES)
        kept = np.array_equal(start["base.top/kernel" if nested else "top/kernel"], top.kernel)
        assert kept == (choice == "keep") and abs(start["last/kernel"]).max() < 1


def test_a_network_that_was_trained_whole_starts_afresh_unasked():
    model = trained(network(layers.Conv2D(4, 3, name="first")))
    assert abs(described(model).starting_weights(None, 0, IMAGES)["first/kernel"]).max() < 1


def test_a_live_base_is_known_by_the_weights_that_are_kept():
    model, top = partly_unfrozen(nested=True)
    for bias, options in (
        (5, {**QUICK, "learning_rate": 1e-9, "unfrozen": "keep", "out": "first"}),
        (7, {"config": "first"}),
    ):
        top.bias.assign(np.full(4, bias, np.float32))
        saved = fitgap.train((IMAGES, LABELS), network=model, **options).load_model()
        assert np.allclose(saved.get_layer("network").get_layer("base").layers[-1].bias, bias)


def halved_by_operations():
    pixels = keras.Input((8, 8, 3))
    return keras.Model(pixels, layers.Dense(2)(layers.Flatten()(pixels / 127.5 - 1)))


@pytest.mark.parametrize(
    ("make", "arrays", "expected"),
    [
        (network, None, (0, 255)),
        (network, (0, 1), (0, 1)),
        (network, (-1, 1), (-1, 1)),
        (lambda: network(layers.Rescaling(2, -1)), (0, 1), (0, 1)),
        (lambda: network(layers.Rescaling(1 / 255)), (0, 1), (0, 255)),
        (lambda: network(layers.Rescaling(1 / 65535)), (0, 65535), (0, 65535)),
        (
            lambda: network(keras.Sequential([layers.Rescaling(1 / 255), layers.Dense(2)])),
            (0, 1),
            (0, 255),
        ),
        (halved_by_operations, (0, 1), (0, 255)),
    ],
)
def test_the_range_of_the_pixels_is_the_one_that_the_network_is_for(make, arrays, expected):
    assert described(make(), arrays).own.pixel_range == expected


@pytest.mark.parametrize("shape", [(8, 8, 1), (8, 8)])
def test_grey_arrays_of_0_to_1_reach_a_grey_network_as_they_are(shape):
    grey = IMAGES[..., 0] / np.float32(255)
    model = network(layers.Flatten(), layers.Dense(4, "tanh", trainable=False), shape=shape)
    run = fitgap.train((grey, LABELS), network=model, **QUICK)
    model.get_layer("last").set_weights(
        run.load_model().get_layer("network").layers[-1].get_weights()
    )
    direct = model(grey.reshape(-1, *shape))
    np.testing.assert_allclose(fitgap.predict(run, grey).probabilities, direct, atol=1e-5)


def test_operations_in_the_graph_are_copied():
    pixels = keras.Input((8, 8, 3))
    scaled = keras.applications.mobilenet_v2.preprocess_input(pixels)
    mine = keras.Model(pixels, layers.Dense(2)(layers.Flatten()(layers.Dense(3)(scaled) + scaled)))
    model, _ = stock(described(mine))
    model.get_layer("network").set_weights(mine.get_weights())
    np.testing.assert_allclose(model(IMAGES), keras.ops.softmax(mine(IMAGES)), atol=1e-5)


class Block:
    def __init__(self, frozen_inside=False, **kwargs):
        super().__init__(**kwargs)
        self.frozen_inside = frozen_inside
        self.convolution = layers.Conv2D(4, 3, trainable=not frozen_inside)
        self.normalisation = layers.BatchNormalization(momentum=0.5)

    def build(self, shape):
        self.convolution.build(shape)
        self.normalisation.build((None, 6, 6, 4))

    def call(self, inputs, training=None):
        return self.normalisation(self.convolution(inputs / 255), training=training)

    def get_config(self):
        return {**super().get_config(), "frozen_inside": self.frozen_inside}


@keras.saving.register_keras_serializable()
class BlockLayer(Block, layers.Layer):
    pass


@keras.saving.register_keras_serializable()
class BlockModel(Block, keras.Model):
    pass


@pytest.mark.parametrize("kind", [BlockLayer, BlockModel])
def test_a_custom_block_keeps_whatever_is_frozen_in_it(kind):
    def after_a_step(block, **options):
        architecture = described(mine, **options)
        model, training = stock(architecture)
        training.start_afresh(None, 0, IMAGES)
        training(IMAGES, training=True)
        copies = (m.get_layer("network").layers[1] for m in (training.body, model))
        return [
            [np.array_equal(*pair) for pair in zip(c.weights, block.weights, strict=True)]
            for c in copies
        ]

    mine = network(block := kind())
    trained(block)
    with pytest.raises(ModelError, match="--unfrozen keep"):
        described(mine)
    block.trainable = False
    assert after_a_step(block) == [[True] * 6] * 2

    mine = network(block := kind(frozen_inside=True))
    trained(block)
    assert after_a_step(block, unfrozen="reset") == [[True] * 2 + [False] * 4] * 2


class Unregistered(layers.Layer):
    def call(self, inputs):
        return inputs


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (lambda: layers.Lambda(lambda x: x / 255), "Lambda layer"),
        (Unregistered, "uses Unregistered"),
    ],
)
def test_a_layer_that_cannot_be_saved_is_named(layer, message):
    with pytest.raises(fitgap.FitgapError, match=message) as refusal:
        fitgap.train((IMAGES, LABELS), network=network(layer()))
    assert ".keras" not in str(refusal.value).replace("@keras", "")


@pytest.mark.parametrize("model", [{"model": "logistic"}, {"network": "mine.keras"}])
def test_dropout_with_nowhere_to_act_is_refused_if_asked_for_and_else_has_no_arm(model):
    network(layers.Normalization(mean=128, variance=900)).save("mine.keras")
    study = {**model, **QUICK, "folds": 2, "repeats": 1, "workers": 1}
    for job in (
        lambda: fitgap.train((IMAGES, LABELS), **model, reg="dropout"),
        lambda: fitgap.compare((IMAGES, LABELS), **study, arms="dropout"),
    ):
        with pytest.raises(fitgap.FitgapError, match="Dropout has nowhere to act"):
            job()
    arms = fitgap.compare((IMAGES, LABELS), **study).arms
    assert [arm.name for arm in arms] == ["baseline", "l2", "l1", "early-stop", "all"]
