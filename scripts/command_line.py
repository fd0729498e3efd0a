"""Turns a command line into settings, runs the job, and turns a failure into one message."""

import importlib
import sys
from collections.abc import Sequence
from typing import Any

from fitgap.errors import FitgapError
from fitgap.report.console import console, plain
from fitgap.settings.options import parse_options


def run(job: str, settings_class: type, arguments: Sequence[str] | None = None) -> None:
    """Run `fitgap.jobs.<job>`. It is imported only once the options are known to be good."""
    try:
        program = None if arguments is None else f"fitgap {job}"
        settings: Any = parse_options(settings_class, arguments, prog=program)
        getattr(importlib.import_module(f"fitgap.jobs.{job}"), job)(settings)
    except (FitgapError, OSError) as error:
        console(stderr=True).print(plain(f"error: {error}"), style="red", soft_wrap=True)
        sys.exit(1)
    except KeyboardInterrupt:
        console(stderr=True).print("Interrupted.")
        sys.exit(130)
