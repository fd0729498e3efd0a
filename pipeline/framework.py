"""Sets Keras and TensorFlow up for speed before they load, and keeps their log noise out."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fitgap.errors import FitgapError

_ENVIRONMENT = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "1",  # off by default on AMD processors, where it is faster too
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # a study's workers share the GPUs with their parent
}
_PACKAGES = {
    "tensorflow": "tensorflow",
    "tensorflow_datasets": "tensorflow-datasets",
    "jax": "'fitgap[jax]'",
    "ray": "'fitgap[ray]'",
    "ai_edge_litert": "'fitgap[litert]'",
    **dict.fromkeys(("onnx", "onnxruntime", "tf2onnx"), "'fitgap[onnx]'"),
    **dict.fromkeys(("python_multipart", "starlette", "uvicorn"), "'fitgap[serve]'"),
}


@contextmanager
def quiet_imports() -> Iterator[None]:
    """Surround imports that load a framework. A missing one becomes an error that names it."""
    for variable, value in _ENVIRONMENT.items():
        os.environ.setdefault(variable, value)
    try:
        with silenced():
            yield
            if keras := sys.modules.get("keras"):
                # Even on JAX, the first one loads TensorFlow if that is installed.
                keras.KerasTensor((1,))
    except ModuleNotFoundError as error:
        if (missing := str(error.name).partition(".")[0]) not in _PACKAGES:
            raise
        raise FitgapError(
            f"This needs {missing}. Install it: pip install {_PACKAGES[missing]}"
        ) from error
    for logger in ("tensorflow", "absl", "jax"):
        logging.getLogger(logger).setLevel(logging.ERROR)


def collect_garbage_seldom() -> None:
    """Spare a process of our own the second that visiting the framework's objects takes."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


@contextmanager
def silenced() -> Iterator[None]:
    """Discard standard error: TensorFlow's C++ writes there before it reads its log level."""
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(original, 2)
        os.close(original)
