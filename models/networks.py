"""Builds an architecture twice over: tunable for training, and from stock layers for keeping."""

from collections.abc import Collection, Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from fitgap.models.architecture import Architecture
from fitgap.models.strengths import Strengths
from fitgap.models.tunable import Dial, Tensor, TunableDropout, TunableL1L2

_INITIALIZERS = {
    "glorot": keras.initializers.GlorotUniform,
    "he": keras.initializers.HeNormal,
    "zeros": lambda seed: keras.initializers.Zeros(),
}


class PooledConv(layers.Conv2D):
    """Convolution, bias, activation and 2x2 max pooling, with the pooling moved up to second.

    The function is the same for any rising activation, and the rest sees a quarter of the values.
    """

    def call(self, inputs: Tensor) -> Tensor:
        pooled = ops.max_pool(self.convolution_op(inputs, self.kernel), pool_size=2, strides=2)
        return self.activation(pooled + self.bias)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        count, height, width, _ = input_shape
        return count, height // 2, width // 2, self.filters


class TunableNetwork(layers.Layer):
    """Pixels in 0 to 255 to float32 logits `[n, classes]`, with strengths set at run time.

    Args:
        planned: every set of strengths that it will be tuned to. A regulariser that is off in
            all of them is left out, and costs nothing.
    """

    def __init__(
        self, architecture: Architecture, planned: Collection[Strengths], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.architecture = architecture
        self.l1, self.l2 = (
            {str(i): Dial() for i in _ever_on([getattr(plan, kind) for plan in planned])}
            for kind in ("l1", "l2")
        )
        self.dropouts = {
            str(i): TunableDropout(dtype=self.dtype_policy)
            for i in _ever_on([plan.dropout for plan in planned])
        }
        images = keras.Input((*architecture.image_shape, 3), dtype=self.compute_dtype)
        options = [
            {"kernel_regularizer": TunableL1L2(self.l1.get(str(i)), self.l2.get(str(i)))}
            if str(i) in self.l1 or str(i) in self.l2
            else {}
            for i in range(len(architecture.layer_names))
        ]
        logits = _wire(architecture, images, options, self.dropouts, self.dtype_policy, fused=True)
        self.body = keras.Model(images, logits)
        self.built = True

    @property
    def kernels(self) -> list[keras.Variable]:
        return [self.body.get_layer(name).kernel for name in self.architecture.layer_names]

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        return self.body(images, training=training)

    def tune(self, strengths: Strengths) -> None:
        dropout_dials = {index: layer.dial for index, layer in self.dropouts.items()}
        for dials, values in (
            (self.l1, strengths.l1),
            (self.l2, strengths.l2),
            (dropout_dials, strengths.dropout),
        ):
            for index, value in enumerate(values):
                if value or str(index) in dials:
                    dials[str(index)].value.assign(float(value))

    def reseed(self, seed: int) -> None:
        """No two layers share their masks, and none depends on which others exist."""
        for index, layer in self.dropouts.items():
            own_seed = np.random.default_rng([seed, int(index)]).integers(2**30)
            layer.seed_generator.state.assign([int(own_seed), 0])

    def snapshot(self) -> list[np.ndarray]:
        """Each layer's kernel and bias in turn, which is `stock_model`'s order too."""
        return [np.array(ops.convert_to_numpy(weight)) for weight in self.trainable_weights]

    def restore(self, weights: Sequence[np.ndarray]) -> None:
        for variable, value in zip(self.trainable_weights, weights, strict=True):
            variable.assign(value)


def initial_weights(architecture: Architecture, initializer: str | None, seed: int) -> list[Tensor]:
    shapes = architecture.kernel_shapes
    # From Glorot's smaller start, L2 can empty a ReLU network before it has learnt anything.
    hidden = initializer or ("he" if architecture.activation == "relu" else "glorot")
    kinds = [hidden] * (len(shapes) - 1) + [initializer or "glorot"]
    seeds = np.random.default_rng(seed).integers(2**30, size=len(shapes)).tolist()
    return [
        weight
        for shape, kind, own_seed in zip(shapes, kinds, seeds, strict=True)
        for weight in (_INITIALIZERS[kind](own_seed)(shape), ops.zeros(shape[-1:]))
    ]


def stock_model(
    architecture: Architecture, strengths: Strengths, weights: Sequence[np.ndarray]
) -> keras.Model:
    """The same network in float32 from Keras's own classes: uint8 images to probabilities."""
    options = [
        _stock_options(l1, l2, strengths.max_norm, len(shape))
        for l1, l2, shape in zip(
            strengths.l1, strengths.l2, architecture.kernel_shapes, strict=True
        )
    ]
    dropouts = {
        str(i): layers.Dropout(rate, dtype="float32")
        for i, rate in enumerate(strengths.dropout)
        if rate
    }
    images = keras.Input((*architecture.image_shape, 3), dtype="uint8", name="images")
    logits = _wire(architecture, images, options, dropouts, "float32", fused=False)
    model = keras.Model(images, layers.Softmax(dtype="float32", name="probabilities")(logits))
    model.set_weights(weights)
    return model


def _stock_options(l1: float, l2: float, max_norm: float, kernel_rank: int) -> dict[str, Any]:
    options = {}
    if l1 and l2:
        options["kernel_regularizer"] = keras.regularizers.L1L2(l1, l2)
    elif l1 or l2:
        options["kernel_regularizer"] = (
            keras.regularizers.L1(l1) if l1 else keras.regularizers.L2(l2)
        )
    if max_norm:
        incoming = list(range(kernel_rank - 1))
        options["kernel_constraint"] = keras.constraints.MaxNorm(max_norm, axis=incoming)
    return options


def _ever_on(plans: list[tuple[float, ...]]) -> list[int]:
    return np.flatnonzero(np.any(plans, axis=0)).tolist()


def _wire(
    architecture: Architecture,
    images: Tensor,
    options: list[dict[str, Any]],
    dropouts: dict[str, layers.Layer],
    dtype: Any,
    fused: bool,
) -> Tensor:
    """Connect the layers, giving each kernel its `options`, and return the logits."""
    widths = (*architecture.filters, *architecture.units)
    # Centred pixels train faster. Logistic regression keeps the textbook's pixels / 255.
    scale, offset = (2 / 255, -1) if widths else (1 / 255, 0)
    x = layers.Rescaling(scale, offset, dtype=dtype)(images)
    for index, (name, width) in enumerate(zip(architecture.layer_names, widths, strict=False)):
        shared = {"activation": architecture.activation, "name": name, "dtype": dtype}
        if index < len(architecture.filters):
            convolution = PooledConv if fused else layers.Conv2D
            x = convolution(width, 3, padding="same", **shared, **options[index])(x)
            x = x if fused else layers.MaxPooling2D(dtype=dtype)(x)
        else:
            x = layers.Dense(width, **shared, **options[index])(_flat(x, dtype))
        if str(index) in dropouts:
            x = dropouts[str(index)](x)
    output = layers.Dense(architecture.logit_count, name="output", dtype="float32", **options[-1])
    logits = output(_flat(x, dtype))
    # The softmax of (0, z) is the sigmoid of z, so two classes need no other special case.
    return ops.pad(logits, [[0, 0], [1, 0]]) if architecture.logit_count == 1 else logits


def _flat(x: Tensor, dtype: Any) -> Tensor:
    return layers.Flatten(dtype=dtype)(x) if len(x.shape) > 2 else x
