import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import ks_2samp

from fitgap.models.fastnet import Fastnet
from fitgap.models.initializers import draw_kernel
from fitgap.models.network import TunableNetwork, values_of
from fitgap.models.plain import CNN, MLP, Logistic
from fitgap.models.pooled_conv import PooledConv
from fitgap.models.regularisers.dropout import TunableDropout
from fitgap.models.stock import stock_model
from support import strengths_for

pytestmark = pytest.mark.both_backends


@pytest.mark.parametrize(
    "architecture",
    [
        Logistic((6, 5), 2),
        MLP((6, 5), 3, units=(20, 7), activation="tanh"),
        CNN((13, 18), 2, filters=(4, 6), units=(20,)),
        CNN((8, 8), 4, filters=(4,), units=(20,), activation="tanh"),
        Fastnet((9, 12), 3, filters=(4, 30)),
    ],
)
def test_the_training_network_is_the_stock_one(architecture):
    random = np.random.default_rng(0)
    strengths = strengths_for(architecture, l2=0.1, l1=0.2, dropout=0.3, max_norm=2)
    images = random.integers(0, 256, (5, *architecture.image_shape, 3), np.uint8)
    network = TunableNetwork(architecture, [strengths])
    network.start_afresh("he", 0, images)
    weights = {
        name: values
        + random.normal(0, 0.1, values.shape).astype("float32") * ("whiten" not in name)
        for name, values in values_of(network.state).items()
    }
    network.restore(weights)
    network.tune(strengths)
    stock = stock_model(architecture, strengths, weights)

    answers = softmax(np.array(network(images.astype("float32"))), axis=1)
    np.testing.assert_allclose(answers, stock(images), atol=1e-5)
    assert sum(np.prod(w.shape) for w in stock.trainable_weights) == architecture.parameter_count
    penalty = sum(
        0.1 * np.sum(k**2) + 0.2 * np.abs(k).sum() for k in architecture.kernels(weights).values()
    )
    assert float(sum(network.losses)) == pytest.approx(penalty, rel=1e-5)
    assert float(sum(stock.losses)) == pytest.approx(penalty, rel=1e-5)
    assert all(type(layer).__module__.startswith("keras.") for layer in stock.layers)


def test_the_trained_layers_hold_their_regularisers_and_report_their_strengths():
    cnn = CNN((8, 8), 2, filters=(4,), units=(20,))
    strong, weak = (strengths_for(cnn, l2=x, l1=x / 2, dropout=x) for x in (0.5, 0.25))
    network = TunableNetwork(cnn, [strong])
    network.tune(weak)
    for name in cnn.layer_names:
        penalty = network.body.get_layer(name).kernel_regularizer
        assert isinstance(penalty, keras.regularizers.L1L2)
        assert penalty.get_config() == {"l1": 0.125, "l2": 0.25}
    dropouts = [layer for layer in network.body.layers if isinstance(layer, keras.layers.Dropout)]
    assert [(layer.rate, layer.get_config()["rate"]) for layer in dropouts] == [(0.25, 0.25)]


def test_dropout_keeps_the_expected_activation_with_a_mask_per_image():
    layer, ones = TunableDropout(0.9), np.ones((400, 500), "float32")
    layer.rate = 0.3
    dropped = np.array(layer(ones, training=True))
    np.testing.assert_allclose(np.unique(dropped), [0, 1 / 0.7], rtol=1e-6)
    assert dropped.mean() == pytest.approx(1, abs=0.005)
    assert len(np.unique(dropped, axis=0)) == 400
    assert np.array_equal(layer(ones), ones)


def test_dropout_is_sized_by_the_kernel_that_a_layer_feeds():
    cnn = CNN((64, 64), 2, filters=(32, 64, 128), units=(128,))
    assert cnn.dropout_rates(0.5) == (0, 0.5 * (9 * 64 * 128) / (8 * 8 * 128 * 128), 0.5, 0)
    assert MLP((64, 64), 2, units=(20, 7, 5)).dropout_rates(0.5) == (0.5, 0, 0)
    assert MLP((64, 64), 2).dropout_rates(0.5) == ()


@given(st.lists(st.integers(1, 300), min_size=1, max_size=4))
def test_the_rate_that_is_asked_for_goes_to_some_layer(units):
    rates = MLP((8, 8), 3, units=tuple(units)).dropout_rates(0.5)
    assert max(rates) == 0.5
    assert max(units) < 16 or not any(r for r, n in zip(rates, units, strict=True) if n < 16)


def test_the_global_dtype_policy_is_left_alone():
    TunableNetwork(MLP((8, 8), 2, units=(4,)), [], dtype="mixed_bfloat16")
    assert keras.config.dtype_policy().name == "float32"


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_pooled_convolution_has_the_stock_layers_gradients(activation):
    images = np.random.default_rng(0).normal(size=(3, 7, 6, 2)).astype("float32")
    options = {"padding": "same", "activation": activation, "bias_initializer": "random_normal"}
    ours = keras.Sequential([keras.Input((7, 6, 2)), PooledConv(5, 3, **options)])
    stock = keras.Sequential(
        [keras.Input((7, 6, 2)), keras.layers.Conv2D(5, 3, **options), keras.layers.MaxPooling2D()]
    )
    stock.set_weights(start := ours.get_weights())
    for model in (ours, stock):
        model.compile(keras.optimizers.SGD(1.0), "mse")
        model.train_on_batch(images, np.ones((3, 3, 3, 5)))
    for mine, theirs, before in zip(ours.get_weights(), stock.get_weights(), start, strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-5)
        assert not np.allclose(mine, before, atol=1e-3)


@pytest.mark.parametrize(("name", "theirs"), [("glorot", "GlorotUniform"), ("he", "HeNormal")])
def test_starting_kernels_are_drawn_as_keras_draws_them(name, theirs):
    shape = (3, 3, 40, 90)
    expected = np.asarray(getattr(keras.initializers, theirs)(seed=0)(shape))
    drawn = draw_kernel(name, shape, np.random.default_rng(0))
    assert ks_2samp(drawn.ravel(), expected.ravel()).pvalue > 0.001
