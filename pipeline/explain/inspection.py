"""Runs a trained network to see inside it: pre-activations, and dropout left on."""

import keras
import numpy as np
from keras import ops
from scipy.special import entr, softmax

from fitgap.data.collection import Collection
from fitgap.explain.explanation import LINEAR_RANGE, DropoutCheck, Histogram, Layer
from fitgap.explain.sparsity import stored_bytes
from fitgap.models.architecture import Architecture
from fitgap.models.network import TunableNetwork, values_of
from fitgap.scoring.metrics import score
from fitgap.scoring.review import PICTURES, predictions
from fitgap.training.batches import in_padded_batches

MASKS = 32
_PIXELS_PER_BATCH = 2**17
_BACKBONE_BATCH = 8


def describe_layers(
    model: keras.Model, architecture: Architecture, images: np.ndarray
) -> list[Layer]:
    """Describe each kernel of a stock model, and what it makes of some images."""
    described = []
    weights = values_of(architecture.variables(model))
    for name, kernel in architecture.kernels(weights).items():
        is_hidden = name in architecture.hidden_layers
        sums = _preactivations(model, model.get_layer(name), images) if is_hidden else None
        described.append(
            Layer(
                name,
                kernel.size,
                int((kernel == 0).sum()),
                float(np.linalg.norm(kernel.ravel())),
                *stored_bytes(kernel),
                weights=_histogram(kernel),
                linear_share=None if sums is None else float(np.mean(np.abs(sums) < LINEAR_RANGE)),
                preactivations=None if sums is None else _histogram(sums),
            )
        )
    return described


def _preactivations(
    model: keras.Model, layer: keras.layers.Layer, images: np.ndarray
) -> np.ndarray:
    if not layer.use_bias:  # its normalisation comes between
        normalised = model.get_layer(f"{layer.name}_norm").output
        return ops.convert_to_numpy(keras.Model(model.input, normalised)(images))
    linear = type(layer).from_config({**layer.get_config(), "activation": None})
    probe = keras.Model(model.input, linear(layer.input))
    linear.set_weights(layer.get_weights())
    return ops.convert_to_numpy(probe(images))


def _histogram(values: np.ndarray) -> Histogram:
    reach = float(np.abs(values).max()) or 1.0
    counts, edges = np.histogram(values, 61, (-reach, reach))
    return Histogram(edges.tolist(), (counts / values.size).tolist())


def head_inputs(model: keras.Model, feature_layer: str, images: np.ndarray) -> np.ndarray:
    """Return what the head of a stock model is given, shaped as the training network takes it."""
    probe = keras.Model(model.input, model.get_layer(feature_layer).output)
    # With test flips the mirror images follow each batch, and are trimmed with its padding.
    return np.vstack([*in_padded_batches(probe, images, _BACKBONE_BATCH)])[:, None, None]


def check_dropout(
    network: TunableNetwork, images: np.ndarray, collection: Collection, dev: np.ndarray
) -> DropoutCheck:
    """Compare the mean over random masks with the scaled network. `images` are those of `dev`."""
    labels = collection.labels[dev]
    batches = np.array_split(images, min(len(dev), 1 + images[..., 0].size // _PIXELS_PER_BATCH))

    def probabilities(training: bool) -> np.ndarray:
        logits = [network(ops.cast(batch, "float32"), training=training) for batch in batches]
        return softmax(np.vstack(logits).astype(float), axis=1)

    network.trainable = False  # which keeps its normalisation in inference mode
    scaled = probabilities(training=False)
    averaged = sum((probabilities(training=True) for _ in range(MASKS)), 0 * scaled) / MASKS
    scores = [score(np.log(each + 1e-300), labels) for each in (scaled, averaged)]
    unsure = np.argsort(-entr(averaged).sum(axis=1))[:PICTURES]
    return DropoutCheck(
        count=len(dev),
        masks=MASKS,
        scaled_accuracy=scores[0].accuracy,
        scaled_loss=scores[0].loss,
        averaged_accuracy=scores[1].accuracy,
        averaged_loss=scores[1].loss,
        agreement=float(np.mean(scaled.argmax(axis=1) == averaged.argmax(axis=1))),
        mean_difference=float(np.abs(scaled - averaged).max(axis=1).mean()),
        least_sure=predictions(collection, dev[unsure], averaged[unsure]),
    )
