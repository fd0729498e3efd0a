"""Finds the processor or GPU that the backend will use, and sets the backend up for it."""

import platform
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache

import keras
from archspec.cpu import detect

from fitgap.data.cache import cache_folder
from fitgap.errors import FitgapError
from fitgap.framework import silenced
from fitgap.training.device import cards

_AMPERE = (8, 0)  # the first compute capability with bfloat16
_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}
_INT8_FLAGS = {"avx512_vnni", "avx_vnni", "amx_int8", "asimddp"}


@dataclass(frozen=True)
class Hardware:
    """One kind of device.

    Attributes:
        memory: the bytes of a GPU that the backend may still take. Zero if not known.
        count: how many such devices there are.
        cuda_numbers: the GPUs that this process may use, as CUDA numbers them here.
        unused: why a card is left idle, and the remedy.
        has_int8: whether it is a processor with instructions for dot products of bytes.
    """

    backend: str
    name: str
    is_gpu: bool
    has_bfloat16: bool
    memory: int = 0
    count: int = 1
    cuda_numbers: tuple[int, ...] = ()
    unused: str = ""
    has_int8: bool = False


@cache
def detect_hardware() -> Hardware:
    """Return the device that the backend computes on."""
    backend = keras.backend.backend()
    if backend not in ("tensorflow", "jax"):
        raise FitgapError(f"KERAS_BACKEND must be tensorflow or jax, not {backend}.")
    with silenced():
        return _on_tensorflow() if backend == "tensorflow" else _on_jax()


@contextmanager
def exact_float32() -> Iterator[None]:
    """Keep a GPU from rounding float32 products to TF32, until the block ends."""
    if keras.backend.backend() == "jax":
        import jax

        with jax.default_matmul_precision("highest"):
            yield
        return
    from tensorflow import config

    was_on = config.experimental.tensor_float_32_execution_enabled()
    config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        config.experimental.enable_tensor_float_32_execution(was_on)


def tensorflow_memory(device_type: str) -> int:
    """Return the bytes that TensorFlow may take on its first such device. No public call can."""
    from tensorflow.python.client import device_lib
    from tensorflow.python.eager import context

    # Without the process's own configuration, this would claim every card and ignore any limit.
    devices = device_lib.list_local_devices(context.context().config)
    return next(device.memory_limit for device in devices if device.device_type == device_type)


def _on_tensorflow() -> Hardware:
    import tensorflow as tf

    present, visible = tf.config.list_physical_devices("GPU"), tf.config.get_visible_devices("GPU")
    if not visible:
        return _processor("tensorflow", gpus_are_hidden=bool(present))
    details = tf.config.experimental.get_device_details(visible[0])
    return _gpu(
        "tensorflow",
        details.get("device_name", visible[0].name),
        details.get("compute_capability", (0, 0)),
        tensorflow_memory("GPU"),
        tuple(int(device.name.rpartition(":")[2]) for device in visible),
    )


def _on_jax() -> Hardware:
    import jax

    with suppress(OSError):  # a prediction needs no cache, so there may be no room for one
        _keep_jax_compilations()
    first, *_ = devices = jax.devices()
    if first.platform != "gpu":
        return _processor("jax", gpus_are_hidden=jax.config.jax_platforms == "cpu")
    statistics = first.memory_stats() or {}
    return _gpu(
        "jax",
        first.device_kind,
        tuple(map(int, first.compute_capability.split("."))),
        max(0, statistics.get("bytes_limit", 0) - statistics.get("bytes_in_use", 0)),
        tuple(device.local_hardware_id for device in devices),
    )


def _processor(backend: str, gpus_are_hidden: bool) -> Hardware:
    flags = detect.detected_info().features
    return Hardware(
        backend,
        detect.brand_string() or platform.machine(),
        is_gpu=False,
        has_bfloat16=not _BFLOAT16_FLAGS.isdisjoint(flags),
        has_int8=not _INT8_FLAGS.isdisjoint(flags),
        count=len(keras.distribution.list_devices("cpu")),
        unused=cards.why_unused(backend, gpus_are_hidden),
    )


def _gpu(
    backend: str, name: str, capability: tuple[int, ...], memory: int, numbers: tuple[int, ...]
) -> Hardware:
    if cause := cards.incompatibility(backend, capability):
        raise FitgapError(
            f"The {name} cannot be used: {cause} (or set CUDA_VISIBLE_DEVICES=-1 for the CPU)."
        )
    return Hardware(backend, name, True, capability >= _AMPERE, memory, len(numbers), numbers)


def _keep_jax_compilations() -> None:
    """For later processes, unless the user has a place for them already."""
    import jax

    if not jax.config.jax_compilation_cache_dir:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        # An entry that a kill or a full disk cut short is only compiled again.
        warnings.filterwarnings("ignore", "Error .* persistent compilation cache")
