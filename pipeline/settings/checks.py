"""Checks every setting against its annotation, so that a range is written beside its option."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin

from fitgap.errors import FitgapError


@dataclass(frozen=True)
class Range:
    description: str
    holds: Callable[[float], bool]


@dataclass(frozen=True)
class OneOf:
    names: tuple[str, ...]


Fraction = Annotated[float, Range("at least 0 and below 1", lambda value: 0 <= value < 1)]
Positive = Annotated[float, Range("above 0", lambda value: 0 < value < math.inf)]
NonNegative = Annotated[float, Range("0 or more", lambda value: 0 <= value < math.inf)]
Count = Annotated[int, Range("1 or more", lambda value: value >= 1)]
Natural = Annotated[int, Range("0 or more", lambda value: value >= 0)]

_KINDS = {int: (Integral, "a whole number"), float: (Real, "a number")}


@dataclass(frozen=True, kw_only=True)
class Checked:
    """The base of all settings. `--help` shows the fields of a class under its `topic`."""

    topic: ClassVar[str] = ""

    def __post_init__(self) -> None:
        for field in fields(self):
            _check(option(field.name), getattr(self, field.name), field.type)


def option(field_name: str) -> str:
    """Return the command-line option of a field."""
    return "--" + field_name.replace("_", "-")


def project[Part: Checked](settings: object, kind: type[Part]) -> Part:
    """Return the part of `settings` that `kind` has fields for."""
    names = (field.name for field in fields(kind) if hasattr(settings, field.name))
    return kind(**{name: getattr(settings, name) for name in names})


def choices(annotation: Any) -> tuple[str, ...]:
    """Return the names that an annotation allows, or none if it is not a choice of names."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return next((each.names for each in get_args(annotation) if isinstance(each, OneOf)), ())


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
    elif (names := choices(annotation)) and value not in names:
        raise FitgapError(f"{name} must be one of {', '.join(names)}, not {value!r}.")
    elif origin is Annotated and not isinstance(arguments[1], Range):
        _check(name, value, arguments[0])
    elif origin is Annotated:
        (kind, noun), allowed = _KINDS[arguments[0]], arguments[1]
        if not isinstance(value, kind):
            raise FitgapError(f"{name} must be {noun}, not {value!r}.")
        if not allowed.holds(value):
            raise FitgapError(f"{name} must be {allowed.description}, not {value!r}.")
