"""Runs a frozen backbone over each view of each image, once: the features stay in the cache."""

import hashlib
from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from fitgap.augment import Augmenter
from fitgap.data.store import Images
from fitgap.data.vectors import open_vectors
from fitgap.errors import reported
from fitgap.models import backbones
from fitgap.models.architecture import ModelError
from fitgap.progress import progress_bar
from fitgap.settings import Recipe
from fitgap.training.device.hardware import detect_hardware, exact_float32
from fitgap.training.device.policy import choose_policy
from fitgap.training.features import MIRRORED, PLAIN, Features, View, training_views

# Raise this whenever the same backbone, pixels and view would give other features.
FEATURES_VERSION = 1
_CPU_BATCH, _GPU_BATCH = 8, 64

_latest_model: dict[str, keras.Model] = {}


@reported(ModelError)
@exact_float32()
def extract_features(
    images: Images,
    recipes: Sequence[Recipe],
    trained: np.ndarray,
    scored: np.ndarray,
    pool_count: int | None = None,
) -> Features:
    """Return the features for recipes that share a backbone.

    Args:
        scored: the images that need a plain view, `trained` among them.
        pool_count: the train and dev images together, if they are more than `trained`.
    """
    pool_count = pool_count or len(trained)
    wanted = {view: trained for r in recipes for view in training_views(r, pool_count)}
    wanted |= {PLAIN: scored} | ({MIRRORED: scored} if any(r.test_flips for r in recipes) else {})
    extractor = _Extractor(recipes[0].backbone_name, images.shape[1:])
    digests = {at: hashlib.sha256(images[at].tobytes()).digest() for at in scored.tolist()}
    with open_vectors(f"features-{extractor.identity}") as cache:
        keys = {
            view: {at: _key(digests[at], view) for at in positions.tolist()}
            for view, positions in wanted.items()
        }
        missing = {
            view: [(at, key) for at, key in own.items() if cache.get(key) is None]
            for view, own in keys.items()
        }
        extractor.image_count = sum(map(len, missing.values()))
        with progress_bar("Features", extractor.image_count) as advance:
            for view, pairs in missing.items():
                for start in range(0, len(pairs), extractor.width):
                    positions, own = zip(*pairs[start : start + extractor.width], strict=True)
                    cache.put(own, extractor.features(images[np.array(positions)], view, own))
                    advance(len(own))
        found = [np.array([*map(cache.get, own.values())]) for own in keys.values()]
    rows = np.zeros((len(wanted), len(images), found[0].shape[1]), np.float32)
    for block, positions, vectors in zip(rows, wanted.values(), found, strict=True):
        block[positions] = vectors
    return Features(rows.reshape(-1, 1, 1, rows.shape[2]), [*wanted], images.shape, pool_count)


def _key(digest: bytes, view: View) -> bytes:
    return hashlib.sha256(digest + ascii(view).encode()).digest()[:16]


class _Extractor:
    """Computes in float32, so that scores from its features are those of the exported model."""

    def __init__(self, backbone: str, shape: tuple[int, ...]) -> None:
        self._backbone, self._shape = backbone, shape
        self._augmenters: dict[object, Augmenter] = {}
        self.image_count = 0  # that it will be given
        self.width = _GPU_BATCH if detect_hardware().is_gpu else _CPU_BATCH
        files = sorted(file for file in backbones.locate(backbone).iterdir() if file.is_file())
        stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        described = ascii((FEATURES_VERSION, stamps, shape))
        self.identity = hashlib.sha256(described.encode()).hexdigest()[:24]

    def _model(self) -> keras.Model:
        """The latest is kept, since a job asks for plain views first and then for the others."""
        if self.identity not in _latest_model:
            _latest_model.clear()
            pixels = keras.Input(self._shape, dtype="float32")
            model = keras.Model(pixels, backbones.features(self._backbone, pixels, "float32"))
            policy = choose_policy(detect_hardware(), heavy=True)
            model.compile(jit_compile=policy.xla_to_predict(model, self.image_count))
            _latest_model[self.identity] = model
        return _latest_model[self.identity]

    def features(self, images: np.ndarray, view: View, keys: Sequence[bytes]) -> np.ndarray:
        """An image's draws come from its key, so they do not depend on what else was cached."""
        if view.amounts not in self._augmenters:
            self._augmenters[view.amounts] = Augmenter([dict(view.amounts)])
        padded = np.resize(np.arange(len(keys)), self.width)
        generators = (np.random.default_rng(list(keys[at])) for at in padded.tolist())
        draws = ops.array([each.random(Augmenter.draw_count, np.float32) for each in generators])
        turns = ops.full((self.width,), view.turn, "int32")
        shown, _ = self._augmenters[view.amounts](images[padded], turns, turns, draws)
        return self._model().predict_on_batch(ops.cast(shown, "float32"))[: len(keys)]
