"""Train an image classifier, see how much it overfits, and export it."""

from typing import TYPE_CHECKING, Any

from fitgap.errors import FitgapError

if TYPE_CHECKING:
    from fitgap.jobs.api import (
        audit,
        compare,
        explain,
        export,
        predict,
        review,
        serve,
        train,
        tune,
        versus,
    )
else:
    # A package takes its name here when it is first loaded. This one would hide the function.
    from fitgap import explain

    del explain

__all__ = [
    "FitgapError",
    "audit",
    "compare",
    "explain",
    "export",
    "predict",
    "review",
    "serve",
    "train",
    "tune",
    "versus",
]


def __getattr__(name: str) -> Any:
    """Import the functions on first use, so that `--help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module 'fitgap' has no attribute {name!r}")
    from fitgap.jobs import api

    return getattr(api, name)
