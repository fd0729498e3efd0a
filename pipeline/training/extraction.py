"""Runs a frozen backbone over each view of each image, once: the features stay in the cache."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any, Literal

import keras
import numpy as np

from fitgap.augment import Augmenter
from fitgap.data.cache import cache_folder, cache_key, open_vectors
from fitgap.data.store import Images
from fitgap.errors import reported
from fitgap.files import replacing
from fitgap.framework import quiet_imports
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

Runtime = Literal["keras", "litert", "int8"]
Program = Callable[[Tensor], Mapping[str, Tensor]]

_latest_program: dict[str, Program] = {}


@reported(ModelError)
@exact_float32()
def extract_features(
    backbone: str,
    images: Images,
    recipes: Sequence[Recipe],
    trained: np.ndarray,
    scored: np.ndarray,
    pool_count: int,
    *,
    in_int8: np.ndarray | None = None,
) -> Features:
    """Return the features for recipes that share a frozen backbone.

    Args:
        scored: the images that need a plain view, `trained` among them.
        pool_count: the train and dev images together.
        in_int8: the images whose features need not be exactly those of an export. With
            any, the rest go through LiteRT too, which is quicker even in float32.
    """
    wanted = {view: trained for r in recipes for view in training_views(r, pool_count)}
    wanted |= {PLAIN: scored} | ({MIRRORED: scored} if any(r.test_flips for r in recipes) else {})
    digests = {at: hashlib.sha256(images[at].tobytes()).digest() for at in scored.tolist()}
    is_int8 = np.isin(np.arange(len(images)), [] if in_int8 is None else in_int8)
    found: dict[tuple[View, int], np.ndarray] = {}
    for int8 in np.unique(is_int8[scored]).tolist():
        keys = {
            view: {at: _key(digests[at], view) for at in own[is_int8[own] == int8].tolist()}
            for view, own in wanted.items()
        }
        runtime: Runtime = "keras" if in_int8 is None else "int8" if int8 else "litert"
        found |= _through_cache(_Extractor(backbone, images, runtime), keys)
    views, width = [*wanted], len(next(iter(found.values())))
    rows = np.zeros((len(views), len(images), width), np.float32)
    for (view, at), vector in found.items():
        rows[views.index(view), at] = vector
    return Features(rows.reshape(-1, 1, 1, width), views, pool_count)


def _through_cache(
    extractor: "_Extractor", keys: Mapping[View, Mapping[int, bytes]]
) -> dict[tuple[View, int], Any]:
    """Return the features of each view of each position, computing those that the cache lacks."""
    with open_vectors(f"features-{extractor.identity}") as cache:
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
        return {(view, at): cache.get(key) for view, own in keys.items() for at, key in own.items()}


def _key(digest: bytes, view: View) -> bytes:
    """It seeds the image's draws too, so other words here would give other results."""
    described = f"View(amounts={view.amounts!a}, turn={view.showing})"
    return hashlib.sha256(digest + described.encode()).digest()[:16]


class _Extractor:
    """Computes in float32, as the exported model does, unless its `runtime` is int8."""

    def __init__(self, backbone: str, images: Images, runtime: Runtime) -> None:
        self._backbone, self._images, self._runtime = backbone, images, runtime
        self._augmenters: dict[object, Callable[..., Tensor]] = {}
        self.image_count = 0  # that it will be given
        self.width = _GPU_BATCH if detect_hardware().is_gpu else _CPU_BATCH
        files = sorted(file for file in backbones.locate(backbone).iterdir() if file.is_file())
        stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        self._network = cache_key(FEATURES_VERSION, stamps, images.shape[1:])
        self.identity = self._network if runtime == "keras" else f"{self._network}-{runtime}"

    def _model(self) -> keras.Model:
        pixels = keras.Input(self._images.shape[1:], dtype="float32")
        return keras.Model(
            pixels, {"features": backbones.features(self._backbone, pixels, "float32")}
        )

    @cached_property
    def _in_litert(self) -> Program:
        with quiet_imports():
            from fitgap.training.device import litert
        files = {
            each: cache_folder() / f"{self._network}-{each}.tflite" for each in ("litert", "int8")
        }
        if not files[self._runtime].exists():
            converted = litert.convert(self._model())
            for file, content in zip(
                files.values(), (converted, litert.in_int8(converted)), strict=True
            ):
                with replacing(file) as scratch:
                    scratch.write_bytes(content)
        run = litert.load(files[self._runtime])
        return lambda images: run(np.asarray(images))

    @property
    def _in_keras(self) -> Program:
        """The latest is kept, since a job asks for plain views first and then for the others."""
        if self.identity not in _latest_program:
            _latest_program.clear()
            model, policy = self._model(), choose_policy(detect_hardware(), heavy=True)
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
        program = self._in_keras if self._runtime == "keras" else self._in_litert
        return program(shown)["features"]
