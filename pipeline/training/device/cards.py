"""Explains why one of the machine's NVIDIA cards is not in use, and what would put it to work."""

import os
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path

PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CONTROLLER = "0x10de", "0x03"

Version = tuple[int, ...]

# Compute capabilities.
_PASCAL, _TURING, _BLACKWELL = (6, 0), (7, 5), (10, 0)
_OLDEST_DRIVER = (525,)  # for CUDA 12
_CUDNN, _CUDNN_FROM_TURING = "nvidia-cudnn-cu12", (9, 11)
_TENSORFLOW_FOR_BLACKWELL = (2, 22)  # before it, XLA aborts the process on these cards
_EXTRAS = {"tensorflow": "gpu", "jax": "jax-gpu"}
_LISTINGS = {
    "tensorflow": "import tensorflow as tf; tf.config.list_physical_devices()",
    "jax": "import jax; jax.devices('gpu')",
}


def why_unused(backend: str, is_hidden: bool = False) -> str:
    """Return the cause and the remedy for a backend that found no GPU, or "" if there is no card.

    Args:
        is_hidden: whether the program told the backend to leave its GPUs alone.
    """
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=20)
        answer = (listing.stdout + listing.stderr).strip().partition("\n")[0]
    except (OSError, subprocess.TimeoutExpired):
        listing, answer = None, ""
    if listing is None or listing.returncode or not answer:
        if not _has_card() and "mismatch" not in answer:
            return ""
        cause = f'nvidia-smi says "{answer}"' if answer else "it has no working driver"
        return f"An NVIDIA card is not used: {cause}. Install NVIDIA's driver, and restart."
    name, _, versions = answer.partition(",")
    capability, _, driver = versions.partition(",")
    cause = _cause(backend, is_hidden, _version(capability), _version(driver))
    return f"The {name} is not used: {cause}"


def incompatibility(backend: str, capability: Version) -> str:
    """Return why the installed libraries would fail on a card that they can see, or ""."""
    if capability < _TURING and _installed(_CUDNN) >= _CUDNN_FROM_TURING:
        return f"cuDNN 9.11 and later do not support it. {_install(backend)}"
    is_old = () < _installed("tensorflow") < _TENSORFLOW_FOR_BLACKWELL
    if backend == "tensorflow" and capability >= _BLACKWELL and is_old:
        return f"it needs TensorFlow 2.22 or later. {_install(backend)}"
    return ""


def _cause(backend: str, is_hidden: bool, capability: Version, driver: Version) -> str:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides it. Unset that variable."
    if is_hidden:
        setting = "JAX_PLATFORMS" if backend == "jax" else "tf.config.set_visible_devices"
        return f"{setting} hides it. Start again without that."
    if platform.system() == "Windows":
        return f"{backend} has no GPU support on Windows itself. Run fitgap under WSL 2."
    if () < capability < _PASCAL:
        return "it is older than the Pascal cards of 2016. Use a newer one."
    if () < driver < _OLDEST_DRIVER:
        return f"its driver, {driver[0]}, is too old for CUDA 12. Install driver 525 or later."
    needed = [_CUDNN, "nvidia-cusolver-cu12" if backend == "tensorflow" else "jax-cuda12-plugin"]
    if not all(map(_installed, needed)):
        return f"its CUDA libraries are not installed. {_install(backend)}"
    if chosen := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return f"CUDA_VISIBLE_DEVICES={chosen} may name no card. Unset that variable."
    return (
        f"{backend} cannot load its CUDA libraries. Remove any others from LD_LIBRARY_PATH. "
        f'To see which fails, run: python -c "{_LISTINGS[backend]}"'
    )


def _install(backend: str) -> str:
    return f"In fitgap's folder, run: pip install '.[{_EXTRAS[backend]}]'"


def _has_card() -> bool:
    """Linux lists it even when it has no driver."""
    return any(
        vendor.read_text().startswith(_NVIDIA)
        and vendor.with_name("class").read_text().startswith(_DISPLAY_CONTROLLER)
        for vendor in PCI_DEVICES.glob("*/vendor")
    )


def _installed(package: str) -> Version:
    return next((_version(found.version) for found in metadata.distributions(name=package)), ())


def _version(text: str) -> Version:
    return tuple(map(int, re.findall(r"\d+", text)[:2]))
