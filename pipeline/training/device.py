"""The device policy: how to compute on this machine, decided without options."""

import platform
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import keras
import numpy as np
from archspec.cpu import detect

from fitgap.data.feed import Batching
from fitgap.errors import FitgapError
from fitgap.framework import silenced
from fitgap.settings import Recipe
from fitgap.training.records import Machine


@dataclass(frozen=True)
class Hardware:
    """Attributes:
    memory: the GPU's bytes. Zero for a CPU.
    count: how many such devices there are.
    """

    backend: str
    name: str
    is_gpu: bool
    has_bfloat16: bool
    memory: int = 0
    count: int = 1


@dataclass(frozen=True)
class Policy:
    """Attributes:
    precision: the type that layers compute in. Weights are float32 regardless.
    resident_bytes: a set up to this size is copied to the device once.
    pixels_per_call: how much training one call into the backend may do.
    pixels_per_scoring_batch: how much is scored at once.
    fuses_parts: whether a step without XLA still uses it for its augmentation and its updates.
    replicas: the devices that share each batch.
    """

    backend: str
    device: str
    precision: str
    xla: bool
    resident_bytes: int
    pixels_per_call: int
    pixels_per_scoring_batch: int
    fuses_parts: bool = False
    replicas: int = 1

    @property
    def machine(self) -> Machine:
        return Machine(self.backend, self.device, self.precision)

    @property
    def dtype(self) -> str:
        return "float32" if self.precision == "float32" else f"mixed_{self.precision}"

    def steps_per_call(self, batching: Batching, pixels_per_image: int) -> int:
        """A divisor of the epoch's steps, because Keras would otherwise run past its end."""
        most = self.pixels_per_call // (batching.width * pixels_per_image)
        candidates = np.arange(1, max(1, min(most, batching.steps)) + 1)
        return int(candidates[batching.steps % candidates == 0].max())


def choose_policy(hardware: Hardware, heavy: bool, precision: str = "auto") -> Policy:
    """`heavy` is for a network whose time goes on large products, such as convolutions."""
    if hardware.is_gpu:
        automatic = "bfloat16" if hardware.has_bfloat16 else "float16"
        return Policy(
            hardware.backend,
            f"GPU ({hardware.name})",
            automatic if precision == "auto" else precision,
            xla=True,
            resident_bytes=hardware.memory // 4,
            pixels_per_call=2**26,
            pixels_per_scoring_batch=2**22,
        )
    on_jax = hardware.backend == "jax"
    # Only oneDNN's large products gain from bfloat16, and only with instructions for it.
    automatic = "bfloat16" if hardware.has_bfloat16 and heavy and not on_jax else "float32"
    return Policy(
        hardware.backend,
        f"CPU ({hardware.name})",
        automatic if precision == "auto" else precision,
        xla=on_jax,  # JAX has no other way; on TensorFlow it slows convolutions severalfold
        resident_bytes=2**26,
        pixels_per_call=0 if on_jax else 2**22,  # JAX's loop over steps is slow on a CPU
        pixels_per_scoring_batch=2**17,
        fuses_parts=heavy and not on_jax,
    )


def policy_for(recipe: Recipe, devices: int = 1) -> Policy:
    """On this machine."""
    hardware = detect_hardware()
    policy = choose_policy(hardware, recipe.is_heavy, recipe.chosen_precision)
    if devices == 1:
        return policy
    if devices > hardware.count:
        raise FitgapError(
            f"--devices {devices} is too many: there is only {hardware.count} x {policy.device}."
        )
    if hardware.backend == "tensorflow":  # neither XLA nor Keras's loop of steps can span devices
        policy = replace(policy, xla=False, fuses_parts=False, pixels_per_call=0, resident_bytes=0)
    return replace(policy, device=f"{devices} x {policy.device}", replicas=devices)


def fuse(owner: object, method: str) -> None:
    """Have XLA compile one method, which then makes one pass over memory in place of a dozen."""
    import tensorflow as tf

    original = getattr(owner, method)

    def fused(*arguments: Any, **named: Any) -> Any:
        call = tf.function(lambda: original(*arguments, **named), jit_compile=True, autograph=False)
        return call()

    setattr(owner, method, fused)


@cache
def detect_hardware() -> Hardware:
    backend = keras.backend.backend()
    if backend not in ("tensorflow", "jax"):
        raise FitgapError(f"KERAS_BACKEND must be tensorflow or jax, not {backend}.")
    with silenced():
        gpu = _tensorflow_gpu() if backend == "tensorflow" else _jax_gpu()
    if gpu is not None:
        return gpu
    has_bfloat16 = not {"avx512_bf16", "amx_bf16"}.isdisjoint(detect.detected_info().features)
    count = len(keras.distribution.list_devices("cpu"))
    return Hardware(
        backend, detect.brand_string() or platform.machine(), False, has_bfloat16, count=count
    )


def _tensorflow_gpu() -> Hardware | None:
    import tensorflow as tf
    from tensorflow.python.client import device_lib

    for gpu in (gpus := tf.config.get_visible_devices("GPU"))[:1]:
        tf.config.experimental.enable_tensor_float_32_execution(False)  # so that float32 is float32
        details = tf.config.experimental.get_device_details(gpu)
        memory = next(d for d in device_lib.list_local_devices() if d.device_type == "GPU")
        has_bfloat16 = details.get("compute_capability", (0, 0)) >= (8, 0)
        name = details.get("device_name", gpu.name)
        return Hardware("tensorflow", name, True, has_bfloat16, memory.memory_limit, len(gpus))
    return None


def _jax_gpu() -> Hardware | None:
    import jax

    device = jax.devices()[0]
    if device.platform != "gpu":
        return None
    jax.config.update("jax_default_matmul_precision", "highest")  # so that float32 is float32
    has_bfloat16 = float(device.compute_capability) >= 8
    memory = (device.memory_stats() or {}).get("bytes_limit", 0)
    return Hardware("jax", device.device_kind, True, has_bfloat16, memory, jax.device_count())
