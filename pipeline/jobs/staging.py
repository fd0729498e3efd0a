"""Puts arrays and networks from Python in the cache, where any process can read them as files."""

import hashlib
import re
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fitgap.data.cache import cache_folder
from fitgap.data.sources.array_values import as_text
from fitgap.data.sources.loose import Loose
from fitgap.errors import FitgapError
from fitgap.files import replacing
from fitgap.framework import quiet_imports

Name = str | PathLike[str]
# What --data takes; (images, labels); or arrays by the keys that an .npz may have.
Data = Name | tuple[np.ndarray, np.ndarray] | Mapping[str, np.ndarray] | None
Images = Data | Loose | Sequence[Name | Loose]
Network = Any  # a Keras model, or the path of a .keras file

_MISSING = ("None", "nan", "<NA>")


def data_path(data: Data) -> str | None:
    """Return what `--data` would be given for `data`. Arrays are saved in the cache for that."""
    if data is None or isinstance(data, str | PathLike):
        return None if data is None else fspath(data)
    if not (isinstance(data, Mapping) or (isinstance(data, tuple) and len(data) == 2)):
        raise FitgapError("data must be a path, (images, labels), or a dict of arrays.")
    given = data if isinstance(data, Mapping) else dict(zip("xy", data, strict=True))
    arrays: dict[str, Any] = {key: _plain(values) for key, values in given.items()}
    file = _cached("arrays", ".npz", ascii(list(arrays)), list(arrays.values()))
    if not file.exists():
        with replacing(file) as scratch:
            np.savez(scratch, **arrays)
    return str(file)


def listed(images: Images) -> list[Loose]:
    """Return the paths and the single images that stand for whatever `predict` was given."""
    if isinstance(images, np.ndarray) and images.dtype != object:
        is_one = images.ndim == 2 or images.shape[2:] in ((3,), (4,))
        return [images if is_one else str(data_path({"x": images}))]
    given: Any = images
    is_labelled = isinstance(images, tuple) and len(given) == 2 and np.ndim(given[1]) == 1
    is_several = isinstance(images, list | tuple | np.ndarray) and not is_labelled
    return [*map(_loose, given if is_several else [given])]


def _loose(image: Any) -> Loose:
    if isinstance(image, bytes | Image.Image | np.ndarray):
        return image
    if isinstance(image, bytearray | memoryview):
        return bytes(image)
    if not isinstance(image, str | PathLike | Mapping | tuple):
        raise FitgapError(
            f"An image must be a path, bytes, a PIL image or an array, not {type(image).__name__}."
        )
    return str(data_path(image))


def _plain(values: Any) -> np.ndarray:
    """pandas holds names as objects, and a missing one as None, NaN or NA."""
    try:
        # In a list of names, NumPy would turn a NaN into the name "nan".
        is_names = isinstance(values, list | tuple) and any(isinstance(x, str) for x in values)
        array = np.asarray(values, object if is_names else None)
        if array.dtype != object:
            return array
        if any(np.ndim(item) for item in array.flat):
            return np.array(array.tolist())
    except ValueError as error:
        raise FitgapError(
            "The images differ in size. Resize them, or give their folder."
        ) from error
    is_missing = [not isinstance(x, str) and str(x) in _MISSING for x in array.flat]
    return np.where(is_missing, "", as_text(array)).reshape(array.shape)


def with_network(options: dict[str, Any], has_workers: bool) -> dict[str, Any]:
    """Return `options` with any `network` as a file, and with the options that it brings."""
    network = options.get("network")
    if network is None or isinstance(network, str | PathLike):
        return {**options, "network": network and fspath(network)}
    with quiet_imports():
        from fitgap.models.own import base
    kept = list(network.non_trainable_weights)
    is_asked = options.get("unfrozen") == "keep" or "--unfrozen" in str(options.get("arm"))
    if is_asked or base.unfrozen_for_fine_tuning(network):
        kept += [each for layer in base.base_layers(network).values() for each in layer.weights]
    # Weights that start afresh are no part of its name, so that a job knows it when it is remade.
    file = _cached("network", ".keras", _structure(network), [weight.numpy() for weight in kept])
    if not file.exists():
        with replacing(file) as scratch, warnings.catch_warnings(action="ignore"):
            network.save(scratch)
    sides = getattr(network, "input_shape", ())[1:3]
    usual: dict[str, Any] = {"size": sides} if len(sides) == 2 and all(sides) else {}
    if has_workers:  # other processes would not know any custom layers
        usual["workers"] = 1
    given = {name: value for name, value in options.items() if value is not None}
    return {**usual, **given, "network": str(file)}


def _structure(network: Any) -> str:
    """Describe it without the names that Keras makes up, so that a new process knows it."""
    from fitgap.models.keras_internals import sublayers

    with warnings.catch_warnings(action="ignore"):  # of Lambda layers, which loading refuses
        text = re.sub(r'"shared_object_id": \d+', "", network.to_json())
    for number, layer in enumerate(sublayers(network)):
        text = text.replace(f'"{layer.name}"', f'"{number}"')
    return text


def _cached(kind: str, suffix: str, description: str, arrays: Sequence[np.ndarray]) -> Path:
    digest = hashlib.sha256(description.encode())
    for array in arrays:
        digest.update(ascii((array.dtype, array.shape)).encode())
        digest.update(np.ascontiguousarray(array).data)
    return cache_folder() / f"{kind}-{digest.hexdigest()[:24]}{suffix}"
