"""Every operation of each traced step has a GPU kernel for its types. That needs no card."""

from dataclasses import replace

import keras
import numpy as np
import pytest
from keras import layers

from fitgap.data.feed import Feed
from fitgap.settings import Recipe
from fitgap.settings.strengths import AUGMENTATIONS, REGULARISERS
from fitgap.training.device.policy import policy_for
from fitgap.training.scorer import Scorer
from support import tinted, trainer_for

tf = pytest.importorskip("tensorflow")
kernels = pytest.importorskip("tensorflow.python.framework.kernels")

IMAGES, LABELS = tinted(16, classes=3)
EVERYTHING = Recipe(
    widths=(4, 24),
    reg=REGULARISERS,
    augment=tuple(name for name in AUGMENTATIONS if name not in ("flip", "auto-flip")),
    weight_decay=0.01,
    batch_size=8,
)
RECIPES = {
    "everything": EVERYTHING,
    "the default": Recipe(widths=(4, 24), batch_size=8),
    "fastnet": Recipe(model="fastnet", widths=(8,), reg=("l1", "dropout"), batch_size=8),
    "logistic": Recipe(model="logistic", optimizer="sgd", batch_size=8),
}


def nodes(function, *arguments):
    graph = tf.function(function, autograph=False).get_concrete_function(*arguments).graph
    definition = graph.as_graph_def()
    return [*definition.node, *(n for f in definition.library.function for n in f.node_def)]


def traced_nodes(learner):
    images, steps = learner.images, learner.block_steps
    feed = Feed(np.arange(16), LABELS, np.ones(3), learner.batching, 0, images.streamed, [0], steps)
    inputs, _, labels, _ = block = tuple(map(tf.constant, feed.block(0)))
    plain = replace(learner.policy, xla=False)
    program = Scorer(learner.network, images, LABELS, None, plain, 8)._compile(False, True)
    weights = [tf.convert_to_tensor(each) for each in learner.network.state.values()]
    scoring = [*nodes(program, weights, labels, inputs), *nodes(learner._take_snapshot)]
    return [*nodes(learner.train_step, (block,)), *scoring]


def without_a_kernel(nodes, devices):
    def types(node, attribute):
        value = node.attr[attribute]
        return set(value.list.type) or ({value.type} if value.type else set())

    def fits(kernel, node):
        return kernel.device_type in devices and all(
            types(node, limit.name) <= set(limit.allowed_values.list.type)
            for limit in kernel.constraint
        )

    registered = {
        op: kernels.get_registered_kernels_for_op(op).kernel for op in {n.op for n in nodes}
    }
    return {
        (node.op, *(tf.as_dtype(a.type).name for _, a in sorted(node.attr.items()) if a.type))
        for node in nodes
        # A placeholder only stands for an argument.
        if node.op != "Placeholder"
        and not any(fits(kernel, node) for kernel in registered[node.op])
    }


@pytest.fixture(scope="module", autouse=True)
def xla_has_registered_its_kernels():
    tf.function(tf.square, jit_compile=True)(1.0)


def test_the_check_knows_a_missing_kernel():
    gather = nodes(lambda pixels: tf.gather(pixels, [0]), tf.zeros((2, 2), tf.uint8))
    assert [op for op, *_ in without_a_kernel(gather, ("GPU", "DEFAULT"))] == ["GatherV2"]
    resize = nodes(lambda x: tf.image.resize(x, (3, 3), "bicubic"), tf.zeros((1, 2, 2, 3)))
    assert [op for op, *_ in without_a_kernel(resize, ("XLA_GPU_JIT",))] == ["ResizeBicubic"]


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("card", ["Tesla T4", "A100"])
def test_under_xla_and_without_it_as_on_several_devices(imitate, card, name):
    imitate(card)
    policy = policy_for(RECIPES[name])
    plain = replace(policy, xla=False, resident_bytes=0)
    for each, devices in ((policy, ("XLA_GPU_JIT",)), (plain, ("GPU", "DEFAULT"))):
        learner = trainer_for(IMAGES, LABELS, [RECIPES[name]], 16, each).learner_for(RECIPES[name])
        assert without_a_kernel(traced_nodes(learner), devices) == set()


def test_with_a_resident_table_and_a_network_that_xla_cannot_compile(imitate, tmp_path):
    stack = [layers.RandomZoom(0.1), layers.Flatten(), layers.Dense(3)]
    keras.Sequential([keras.Input((8, 8, 3)), *stack]).save(tmp_path / "mine.keras")
    imitate("Tesla T4")
    recipe = Recipe(network=str(tmp_path / "mine.keras"), batch_size=8)
    learner = trainer_for(IMAGES, LABELS, [recipe]).learner_for(recipe)
    assert learner.images.streamed is None and not learner.policy.xla
    assert without_a_kernel(traced_nodes(learner), ("GPU", "DEFAULT")) == set()
