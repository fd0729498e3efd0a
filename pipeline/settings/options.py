"""Settings to command-line options, and back."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import fields
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec
import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from fitgap.errors import FitgapError
from fitgap.settings.checks import option

Settings = TypeVar("Settings")

_REGISTRY = ConstructorRegistry()


@_REGISTRY.primitive_rule
def _optional_or_list(field: PrimitiveTypeInfo) -> PrimitiveConstructorSpec[Any] | None:
    """None means "not given", and is never typed. A tuple is typed `a,b,c`, or `none` if empty."""
    optional = NoneType in get_args(field.type)
    annotation = get_args(field.type)[0] if optional else field.type
    is_list = get_origin(annotation) is tuple
    several_words = {tyro.conf.UseAppendAction, tyro.conf.Positional} & set(field.markers)
    if not (optional or is_list) or (is_list and several_words):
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
        str_from_instance=lambda value: [as_typed(value)],
    )


def parse_options(
    kind: type[Settings], arguments: Sequence[str] | None, **context: Any
) -> Settings:
    """Read `arguments`, or else the command line. `context` goes to `tyro.cli`."""
    return tyro.cli(kind, args=arguments, registry=_REGISTRY, **context)


def from_python(kind: type[Settings], options: Mapping[str, Any]) -> Settings:
    """Settings from keywords, where a list may also be one value or "a,b", and a path a string."""
    try:
        given = msgspec.to_builtins(
            {k: v for k, v in options.items() if v is not None}, enc_hook=_builtin
        )
        if isinstance(given.get("size"), list | tuple):
            given["size"] = "x".join(map(str, given["size"]))
        for field in fields(kind):  # type: ignore[arg-type]
            value = given.get(field.name)
            if value is not None and "tuple[" in str(field.type) and not isinstance(value, tuple):
                is_joined = isinstance(value, str) and field.name != "arm"
                single = () if value == "none" else value.split(",") if is_joined else [value]
                given[field.name] = tuple(value if isinstance(value, list) else single)
        return msgspec.convert(given, kind, strict=False, dec_hook=lambda build, raw: build(raw))
    except (msgspec.ValidationError, TypeError) as error:
        raise FitgapError(f"Bad option: {error}.") from error


def _builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def as_typed(value: object) -> str:
    return ",".join(map(str, value)) or "none" if isinstance(value, tuple) else str(value)


def as_options(settings: Any) -> str:
    """The options, quoted for a shell, that give `settings`. Defaults are left out."""
    words = []
    for field in fields(settings):
        value, name = getattr(settings, field.name), option(field.name)
        if value == field.default:
            continue
        if isinstance(value, bool):
            words.append(name if value else f"--no-{name[2:]}")
        else:
            text = as_typed(value)
            words += [f"{name}={text}"] if text.startswith("-") else [name, text]
    return shlex.join(words)
