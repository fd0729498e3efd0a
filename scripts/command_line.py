"""Turns a command line into settings, runs the job, and turns a failure into one message."""

import importlib
import sys
from collections.abc import Sequence
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from fitgap.errors import FitgapError
from fitgap.report.console import console, plain

_REGISTRY = ConstructorRegistry()


@_REGISTRY.primitive_rule
def _optional_or_list(field: PrimitiveTypeInfo) -> PrimitiveConstructorSpec[Any] | None:
    """None means "not given", and is never typed. A tuple is typed `a,b,c`, or `none` if empty."""
    optional = NoneType in get_args(field.type)
    annotation = get_args(field.type)[0] if optional else field.type
    is_list = get_origin(annotation) is tuple
    if not (optional or is_list):
        return None
    item = get_args(annotation)[0] if is_list else annotation
    names = get_args(item) if get_origin(item) is Literal else ()
    kind = str if names else (get_args(item) or [item])[0]  # the settings check the rest

    def parse(words: list[str]) -> Any:
        if not is_list:
            return kind(words[0])
        return () if words[0] == "none" else tuple(kind(w.strip()) for w in words[0].split(","))

    return PrimitiveConstructorSpec(
        nargs=1,
        metavar="{" + ",".join(names) + "}" if names else kind.__name__.upper() + ",..." * is_list,
        instance_from_str=parse,
        is_instance=lambda value: True,
        str_from_instance=lambda v: [",".join(map(str, v)) if is_list and v else str(v)],
    )


def run(job: str, settings_class: type, arguments: Sequence[str] | None = None) -> None:
    """Run `fitgap.jobs.<job>`. It is imported only once the options are known to be good."""
    try:
        program = None if arguments is None else f"fitgap {job}"
        settings: Any = tyro.cli(settings_class, prog=program, args=arguments, registry=_REGISTRY)
        getattr(importlib.import_module(f"fitgap.jobs.{job}"), job)(settings)
    except (FitgapError, OSError) as error:
        console(stderr=True).print(plain(f"error: {error}"), style="red", soft_wrap=True)
        sys.exit(1)
    except KeyboardInterrupt:
        console(stderr=True).print("Interrupted.")
        sys.exit(130)
