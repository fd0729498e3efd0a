"""Runs a frozen backbone over each view of each image, once: the features stay in the cache."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice

import keras
import numpy as np

from fitgap.augment import Augmenter
from fitgap.data.cache import cache_key, open_vectors
from fitgap.data.store import Images
from fitgap.errors import reported
from fitgap.models import backbones
from fitgap.models.architecture import ModelError
from fitgap.models.values import Tensor
from fitgap.progress import progress_bar
from fitgap.settings import Recipe
from fitgap.training.batches import in_padded_batches
from fitgap.training.device.hardware import detect_hardware, exact_float32
from fitgap.training.device.policy import choose_policy
from fitgap.training.device.transforms import compiled, inference
from fitgap.training.features import MIRRORED, PLAIN, Features, View, training_views

# Raise this whenever the same backbone, pixels and view would give other features.
FEATURES_VERSION = 1
_CPU_BATCH, _GPU_BATCH = 8, 64

_latest_program: dict[str, Callable[[Tensor], Tensor]] = {}


@reported(ModelError)
@exact_float32()
def extract_features(
    backbone: str,
    images: Images,
    recipes: Sequence[Recipe],
    trained: np.ndarray,
    scored: np.ndarray,
    pool_count: int,
) -> Features:
    """Return the features for recipes that share a frozen backbone.

    Args:
        scored: the images that need a plain view, `trained` among them.
        pool_count: the train and dev images together.
    """
    wanted = {view: trained for r in recipes for view in training_views(r, pool_count)}
    wanted |= {PLAIN: scored} | ({MIRRORED: scored} if any(r.test_flips for r in recipes) else {})
    extractor = _Extractor(backbone, images)
    digests = {at: hashlib.sha256(images[at].tobytes()).digest() for at in scored.tolist()}
    with open_vectors(f"features-{extractor.identity}") as cache:
        keys = {
            view: {at: _key(digests[at], view) for at in positions.tolist()}
            for view, positions in wanted.items()
        }
        missing = {
            view: {at: key for at, key in own.items() if cache.get(key) is None}
            for view, own in keys.items()
        }
        extractor.image_count = sum(map(len, missing.values()))
        with progress_bar("Features", extractor.image_count) as advance:
            for view, own in missing.items():
                compute, in_order = partial(extractor.features, view, own), iter(own.values())
                for vectors in in_padded_batches(compute, own, extractor.width):
                    cache.put([*islice(in_order, len(vectors))], vectors)
                    advance(len(vectors))
        found = [np.array([*map(cache.get, own.values())]) for own in keys.values()]
    rows = np.zeros((len(wanted), len(images), found[0].shape[1]), np.float32)
    for block, positions, vectors in zip(rows, wanted.values(), found, strict=True):
        block[positions] = vectors
    return Features(rows.reshape(-1, 1, 1, rows.shape[2]), [*wanted], pool_count)


def _key(digest: bytes, view: View) -> bytes:
    """It seeds the image's draws too, so other words here would give other results."""
    described = f"View(amounts={view.amounts!a}, turn={view.showing})"
    return hashlib.sha256(digest + described.encode()).digest()[:16]


class _Extractor:
    """Computes in float32, so that scores from its features are those of the exported model."""

    def __init__(self, backbone: str, images: Images) -> None:
        self._backbone, self._images = backbone, images
        self._augmenters: dict[object, Callable[..., Tensor]] = {}
        self.image_count = 0  # that it will be given
        self.width = _GPU_BATCH if detect_hardware().is_gpu else _CPU_BATCH
        files = sorted(file for file in backbones.locate(backbone).iterdir() if file.is_file())
        stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        self.identity = cache_key(FEATURES_VERSION, stamps, images.shape[1:])

    def _program(self) -> Callable[[Tensor], Tensor]:
        """The latest is kept, since a job asks for plain views first and then for the others."""
        if self.identity not in _latest_program:
            _latest_program.clear()
            pixels = keras.Input(self._images.shape[1:], dtype="float32")
            model = keras.Model(pixels, backbones.features(self._backbone, pixels, "float32"))
            policy = choose_policy(detect_hardware(), heavy=True)
            xla = policy.xla_to_predict(model, self.image_count)
            _latest_program[self.identity] = inference(model, xla)
        return _latest_program[self.identity]

    def features(self, view: View, keys: Mapping[int, bytes], positions: np.ndarray) -> Tensor:
        """Return one batch's features. Draws come from the keys, so the cache cannot sway them."""
        if view.amounts not in self._augmenters:
            augment = Augmenter([dict(view.amounts)]).view
            self._augmenters[view.amounts] = compiled(augment, xla=True)
        generators = (np.random.default_rng(list(keys[at])) for at in positions.tolist())
        draws = np.array([each.random(Augmenter.draw_count, np.float32) for each in generators])
        showings = np.full(len(positions), view.showing, np.int32)
        shown = self._augmenters[view.amounts](self._images[positions], showings, draws)
        return self._program()(shown)
