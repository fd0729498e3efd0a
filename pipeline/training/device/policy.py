"""The device policy: how to compute on this machine, decided without options."""

from dataclasses import dataclass, replace

import keras
import numpy as np

from fitgap.data.feed import Batching
from fitgap.errors import FitgapError
from fitgap.models.families import family_of
from fitgap.models.keras_internals import sublayers
from fitgap.settings import Recipe
from fitgap.training.device.hardware import Hardware, detect_hardware
from fitgap.training.device.transforms import xla_can_compile
from fitgap.training.result import Machine

_FEWEST_SCORED = 8
_FEWEST_TO_COMPILE_FOR = 64  # images. On fewer, XLA takes longer than it saves
_STREAMED_PIXELS_PER_CALL = 2**22  # several such blocks wait in memory
_GPU_BYTES_PER_PIXEL = 2048  # room for several float32 maps of 64 channels


@dataclass(frozen=True)
class Policy:
    """How to compute on one kind of device.

    Attributes:
        precision: the type that layers compute in. Weights are float32 regardless.
        resident_bytes: a set up to this size is copied to the device once.
        pixels_per_call: how much training one call into the backend may do.
        pixels_per_scoring_batch: how much is scored at once.
        fuses_parts: whether a step without XLA still gets fused kernels for its lighter parts.
        replicas: the devices that share each batch.
        unused: why a card is left idle, and the remedy.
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
    is_gpu: bool = False
    unused: str = ""

    @property
    def machine(self) -> Machine:
        return Machine(self.backend, self.device, self.precision, self.unused)

    @property
    def dtype(self) -> str:
        return "float32" if self.precision == "float32" else f"mixed_{self.precision}"

    def xla_to_predict(self, model: keras.Model, image_count: int) -> bool:
        """Say whether XLA pays. On a CPU it does for a transformer, which hardly convolves."""
        kinds = [type(layer).__name__ for layer in sublayers(model)]
        is_transformer = any("Attention" in kind for kind in kinds)
        gains = self.xla or (is_transformer and sum("Conv" in kind for kind in kinds) <= 1)
        return gains and (self.backend == "jax" or image_count >= _FEWEST_TO_COMPILE_FOR)

    def for_foreign_layers(
        self, network: keras.Layer, example: np.ndarray, training: bool
    ) -> "Policy":
        """Return this policy without XLA if a user's network has an operation that it lacks."""
        if not self.xla or xla_can_compile(network, example, training):
            return self
        return replace(self, xla=False, pixels_per_call=0)

    def scoring_width(self, pixels_per_image: int) -> int:
        """Return how many images to score at once: never few, as each batch reads all weights."""
        return max(_FEWEST_SCORED, self.pixels_per_scoring_batch // pixels_per_image)

    def steps_per_call(self, batching: Batching, pixels_per_image: int, streams: bool) -> int:
        """Return a divisor of the epoch's steps, so that every call has the same shape."""
        pixels = self.pixels_per_call
        if streams:
            pixels = min(pixels, _STREAMED_PIXELS_PER_CALL)
        most = pixels // (batching.width * pixels_per_image)
        candidates = np.arange(1, max(1, min(most, batching.steps)) + 1)
        return int(candidates[batching.steps % candidates == 0].max())


def choose_policy(hardware: Hardware, heavy: bool, precision: str = "auto") -> Policy:
    """Return the policy for some hardware. A `heavy` network's time goes on large products."""
    if hardware.is_gpu:
        automatic = "bfloat16" if hardware.has_bfloat16 else "float16"
        return Policy(
            hardware.backend,
            f"GPU ({hardware.name})",
            automatic if precision == "auto" else precision,
            xla=True,
            resident_bytes=hardware.memory // 4,
            pixels_per_call=2**28,
            pixels_per_scoring_batch=min(2**22, hardware.memory // _GPU_BYTES_PER_PIXEL) or 2**22,
            is_gpu=True,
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
        unused=hardware.unused,
    )


def policy_for(recipe: Recipe, devices: int = 1, sharers: int = 1) -> Policy:
    """Return the policy for this machine, where `sharers` workers divide each GPU's memory."""
    hardware, family = detect_hardware(), family_of(recipe)
    own_share = replace(hardware, memory=hardware.memory // sharers)
    precision = "float32" if family.has_foreign_layers else recipe.precision
    policy = choose_policy(own_share, family.is_heavy, precision)
    if devices == 1:
        return policy
    if devices > hardware.count:
        raise FitgapError(
            f"--devices {devices} is too many: there is only {hardware.count} x {policy.device}. "
            f"{hardware.unused}".strip()
        )
    if hardware.backend == "tensorflow":  # its XLA cannot span devices
        policy = replace(policy, xla=False, fuses_parts=False, resident_bytes=0)
    # The devices would divide a block by its steps, and not each batch.
    return replace(
        policy, device=f"{devices} x {policy.device}", replicas=devices, pixels_per_call=0
    )
