"""Train an image classifier, see how much it overfits, and export it."""

import importlib
from typing import TYPE_CHECKING, Any

from fitgap.errors import FitgapError

if TYPE_CHECKING:
    from fitgap.jobs.api import audit, compare, explain, export, predict, train, tune

__all__ = ["FitgapError", "audit", "compare", "explain", "export", "predict", "train", "tune"]


def __getattr__(name: str) -> Any:
    """The functions are imported on first use, so that `--help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module 'fitgap' has no attribute {name!r}")
    return getattr(importlib.import_module("fitgap.jobs.api"), name)
