"""Checks every setting against its annotation, so that a range is written beside its option."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from fitgap.errors import FitgapError


@dataclass(frozen=True)
class Range:
    description: str
    holds: Callable[[float], bool]


Fraction = Annotated[float, Range("at least 0 and below 1", lambda value: 0 <= value < 1)]
Positive = Annotated[float, Range("above 0", lambda value: 0 < value < math.inf)]
Strength = Annotated[float, Range("0 or more", lambda value: 0 <= value < math.inf)]
Count = Annotated[int, Range("1 or more", lambda value: value >= 1)]
Natural = Annotated[int, Range("0 or more", lambda value: value >= 0)]

_KINDS = {int: (Integral, "a whole number"), float: (Real, "a number")}


def option(field_name: str) -> str:
    return "--" + field_name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Checked:
    """Base of all settings."""

    def __post_init__(self) -> None:
        for field in fields(self):
            _check(option(field.name), getattr(self, field.name), field.type)


Part = TypeVar("Part", bound=Checked)


def project(settings: object, kind: type[Part], **changes: Any) -> Part:
    """The part of `settings` that `kind` has fields for."""
    names = (field.name for field in fields(kind) if hasattr(settings, field.name))
    return kind(**{name: getattr(settings, name) for name in names} | changes)


def _check(name: str, value: Any, annotation: Any) -> None:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        if value is not None or NoneType not in arguments:
            _check(name, value, arguments[0])
    elif origin is tuple:
        if not isinstance(value, tuple):
            raise FitgapError(f"{name} must be a tuple, not {value!r}.")
        for item in value:
            _check(name, item, arguments[0])
    elif origin is Literal and value not in arguments:
        raise FitgapError(f"{name} must be one of {', '.join(arguments)}, not {value!r}.")
    elif origin is Annotated and not isinstance(arguments[1], Range):
        _check(name, value, arguments[0])
    elif origin is Annotated:
        (kind, noun), allowed = _KINDS[arguments[0]], arguments[1]
        if not isinstance(value, kind):
            raise FitgapError(f"{name} must be {noun}, not {value!r}.")
        if not allowed.holds(value):
            raise FitgapError(f"{name} must be {allowed.description}, not {value!r}.")
