"""Has the backend report an NVIDIA card, so that fitgap's GPU path runs on the processor."""

from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import patch

import keras

from fitgap.training.device.hardware import detect_hardware

# Compute capability, and the memory on offer.
CARDS = {
    "Tesla P100": ((6, 0), 15 * 2**30),
    "Tesla T4": ((7, 5), 14 * 2**30),
    "A100": ((8, 0), 38 * 2**30),
    "RTX 5090": ((12, 0), 30 * 2**30),
}


def detect_as(name, numbers=(0,)):
    """fitgap's own detection runs, and its answer is kept. Only the backend's is false."""
    capability, memory = CARDS[name]
    if keras.backend.backend() == "jax":
        card = {
            "platform": "gpu",
            "device_kind": name,
            "compute_capability": "{}.{}".format(*capability),
            "memory_stats": lambda: {"bytes_limit": memory, "bytes_in_use": 0},
        }
        answers = {"jax.devices": [SimpleNamespace(**card, local_hardware_id=n) for n in numbers]}
    else:
        answers = {
            "tensorflow.config.get_visible_devices": [
                SimpleNamespace(name=f"/physical_device:GPU:{number}") for number in numbers
            ],
            "tensorflow.config.experimental.get_device_details": {
                "device_name": name,
                "compute_capability": capability,
            },
            "tensorflow.python.client.device_lib.list_local_devices": [
                SimpleNamespace(device_type="GPU", memory_limit=memory)
            ],
        }
    detect_hardware.cache_clear()
    with ExitStack() as patches:
        for target, answer in answers.items():
            patches.enter_context(patch(target, return_value=answer))
        return detect_hardware()
