"""Finds a backbone's files: in a folder, in the Hugging Face cache, or on the hub."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fitgap.models.architecture import ModelError

# The first is the default.
BACKBONES = {
    "dinov2-small": "facebook/dinov2-small",
    "efficientnet-b0": "timm/efficientnet_b0.ra_in1k",
    "resnet18": "timm/resnet18.a1_in1k",
}
# The commits that the tests compare with the publishers' own features.
PINNED = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "timm/efficientnet_b0.ra_in1k": "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}
_FILES = ["*.json", "*.safetensors", "*.weights.h5"]


@contextmanager
def pretrained_extra() -> Iterator[None]:
    """Surround imports from the `pretrained` extra, to say how to install a missing one."""
    try:
        yield
    except ImportError as error:
        raise ModelError(
            f"Pretrained models need {error.name}. Install it: pip install 'fitgap[pretrained]'"
        ) from error


def check_usable(name: str) -> None:
    """Refuse a backbone that cannot be had here, without the seconds that loading it takes."""
    with pretrained_extra():
        if find_spec("keras_hub") is None:
            raise ImportError(name="keras_hub")
    locate(name)


def full_name(given: str | None) -> str:
    """Return the hub name or absolute path that `--backbone` stands for."""
    if given and (folder := Path(given).expanduser()).is_dir():
        return str(folder.resolve())
    name = given or next(iter(BACKBONES))
    return BACKBONES.get(name, name.removeprefix("hf://"))


def revision(name: str) -> str | None:
    """Return the hub's commit that a backbone comes from, or None for a folder."""
    return None if Path(name).expanduser().is_dir() else locate(name).name


@cache
def locate(name: str) -> Path:
    """Return the folder of a backbone: a path, OWNER/NAME or OWNER/NAME@REVISION."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder.resolve()
    with pretrained_extra():
        import huggingface_hub as hub
    repository, _, chosen = name.partition("@")
    wanted: dict[str, Any] = {
        "revision": chosen or PINNED.get(repository),
        "allow_patterns": _FILES,
    }
    # Once it is all here, later runs neither wait for the hub nor change with it.
    with suppress(OSError, ValueError):
        folder = Path(hub.snapshot_download(repository, local_files_only=True, **wanted))
        if not _missing(folder):
            return folder
    try:
        # On one connection: opening another overflows if HF_HUB_ETAG_TIMEOUT is very long.
        folder = Path(hub.snapshot_download(repository, max_workers=1, **wanted))
    except Exception as error:  # the hub and its HTTP client raise many kinds
        raise ModelError(_why_it_was_not_downloaded(name, error)) from error
    if missing := _missing(folder):  # offline, the hub's client returns whatever it has
        raise ModelError(
            f"The backbone {name} lacks {missing}, which keras-hub needs. If the hub has that, "
            f"check the connection. {_offline_advice(repository)}"
        )
    return folder


def _missing(folder: Path) -> str:
    """timm and Transformers share this cache, and fetch only the files that they use."""
    if not (config := folder / "config.json").exists():
        return config.name
    if not (any(folder.glob("*.safetensors")) or any(folder.glob("*.weights.h5"))):
        return "model.safetensors"
    is_from_transformers = "model_type" in json.loads(config.read_text())
    if is_from_transformers and not (folder / "preprocessor_config.json").exists():
        return "preprocessor_config.json"
    return ""


def _why_it_was_not_downloaded(name: str, error: Exception) -> str:
    from huggingface_hub import errors

    repository = name.partition("@")[0]
    if any(isinstance(each, errors.GatedRepoError) for each in (error, error.__cause__)):
        return (
            f"The backbone {repository} is gated. Ask for access at "
            f"https://huggingface.co/{repository}, and then sign in: hf auth login"
        )
    return (
        f"The backbone {name} is not a folder, and could not be downloaded from the Hugging "
        f"Face hub. Check its name and the connection. {_offline_advice(repository)}"
    )


def _offline_advice(repository: str) -> str:
    return (
        f"To work offline, run `hf download {repository} --local-dir FOLDER` elsewhere, and give "
        "--backbone FOLDER."
    )
