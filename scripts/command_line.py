"""Turns a command line into settings, runs the job, and turns a failure into one message."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from fitgap.errors import FitgapError
from fitgap.framework import collect_garbage_seldom
from fitgap.jobs.dispatch import run_job
from fitgap.jobs.saved_settings import job_name, load_settings
from fitgap.report.console import console, plain
from fitgap.settings import DataSettings, ServeSettings
from fitgap.settings.checks import Checked
from fitgap.settings.options import named_options, parse_options


def run(kind: type[Checked], arguments: Sequence[str] | None = None) -> None:
    """Read the settings of a job from `arguments`, or else the command line, and run it."""
    collect_garbage_seldom()
    try:
        program = None if arguments is None else f"fitgap {job_name(kind)}"
        given = named_options(sys.argv[1:] if arguments is None else arguments)
        result = run_job(_settings(kind, arguments, program), None if "config" in given else given)
        if kind is ServeSettings:
            result.wait()
    except (FitgapError, OSError) as error:
        _leave(f"error: {error}", error, status=1)
    except KeyboardInterrupt as interruption:
        _leave("Interrupted.", interruption, status=130)


def _settings(kind: type[Checked], arguments: Sequence[str] | None, program: str | None) -> Checked:
    """`--config FILE` replaces the defaults, and the other options apply on top."""
    if not issubclass(kind, DataSettings):
        return parse_options(kind, arguments, prog=program, description=kind.__doc__)
    first = argparse.ArgumentParser(program, add_help=False, allow_abbrev=False)
    first.add_argument("--config", type=Path)
    chosen, rest = first.parse_known_args(arguments)
    saved = load_settings(chosen.config.expanduser(), kind) if chosen.config else None
    description = f"{kind.__doc__} --config FILE starts from the settings of an earlier job."
    return parse_options(kind, rest, saved, prog=program, description=description)


def _leave(message: str, cause: BaseException, status: int) -> NoReturn:
    for line in (message, *getattr(cause, "__notes__", ())):
        console(stderr=True).print(plain(line), style="red", soft_wrap=True)
    sys.exit(status)
