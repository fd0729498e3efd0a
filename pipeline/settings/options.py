"""Settings to command-line options, and back."""

import os
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, Field, field, fields, make_dataclass
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

import docstring_parser
import msgspec
import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from fitgap.errors import FitgapError
from fitgap.settings.checks import Checked, choices, option
from fitgap.settings.presets import MODELS_WITH_PRESETS
from fitgap.settings.strengths import STRENGTHS

# These come first in `--help`, with whatever has no topic.
_COMMON = ("data", "model", "reg", "augment", "size", "epochs", "test_fraction", "seed", "out")
_REGISTRY = ConstructorRegistry()


@_REGISTRY.primitive_rule
def _optional_or_list(given: PrimitiveTypeInfo) -> PrimitiveConstructorSpec[Any] | None:
    """None means "not given", and is never typed. A tuple is typed `a,b,c`, or `none` if empty."""
    optional = NoneType in get_args(given.type)
    annotation = get_args(given.type)[0] if optional else given.type
    is_list = get_origin(annotation) is tuple
    several_words = {tyro.conf.UseAppendAction, tyro.conf.Positional} & set(given.markers)
    if not (optional or is_list) or (is_list and several_words):
        return None
    item = get_args(annotation)[0] if is_list else annotation
    if is_list and item is Path:  # a file's name may hold a comma
        return None
    names = choices(item)
    kind = str if names else (get_args(item) or [item])[0]  # the settings check the rest

    def parse(words: list[str]) -> Any:
        if not is_list:
            return kind(words[0])
        return () if words[0] == "none" else tuple(kind(w.strip()) for w in words[0].split(","))

    metavar = f"{kind.__name__.upper()},..." if is_list else kind.__name__.upper()
    return PrimitiveConstructorSpec(
        nargs=1,
        metavar="{" + ",".join(names) + "}" if names else metavar,
        instance_from_str=parse,
        is_instance=lambda value: True,
        str_from_instance=lambda value: [as_typed(value)],
    )


def parse_options[Settings: Checked](
    kind: type[Settings],
    arguments: Sequence[str] | None,
    start: Settings | None = None,
    **context: Any,
) -> Settings:
    """Read `arguments`, or else the command line, on top of `start` or the defaults.

    `context` goes to `tyro.cli`, which shows each nested class as a group. So the fields are
    nested by topic for it, and gathered again afterwards.
    """
    helps, topics = _helps_and_topics(kind)
    members = defaultdict(list)
    for each in _common_first(kind):
        default = getattr(start, each.name) if start else each.default
        shown = tyro.conf.arg(help=helps[each.name], help_behavior_hint=_hint(each.name, default))
        topic = "" if each.name in _COMMON else topics[each.name].replace("-", "_")
        members[topic].append((each.name, Annotated[each.type, shown], field(default=default)))
    common = members.pop("", [])
    untitled = {"__doc__": " "}
    groups = [(t, make_dataclass(t, each, namespace=untitled)) for t, each in members.items()]
    nested = make_dataclass(kind.__name__, [*common, *groups], kw_only=True)
    flat = (tyro.conf.OmitArgPrefixes,)
    parsed: Any = tyro.cli(nested, args=arguments, registry=_REGISTRY, config=flat, **context)
    given = {name: getattr(parsed, name) for name, *_ in common}
    for topic in members:
        given |= vars(getattr(parsed, topic))
    return kind(**given)


def named_options(arguments: Sequence[str]) -> set[str]:
    """Return the fields that a command line sets, whether or not to their defaults."""
    names = (word[2:].partition("=")[0] for word in arguments if word.startswith("--"))
    return {name.replace("-", "_").removeprefix("no_") for name in names}


def _helps_and_topics(kind: type[Checked]) -> tuple[dict[str, str], dict[str, str]]:
    """A field has the topic of the class that first declares it, and its latest docstring."""
    helps: dict[str, str] = {}
    topics: dict[str, str] = {}
    for owner in reversed(kind.__mro__[:-1]):
        for described in docstring_parser.parse_from_object(owner).params:
            helps[described.arg_name] = described.description or ""
            topics.setdefault(described.arg_name, getattr(owner, "topic", ""))
    return helps, topics


def _hint(name: str, default: Any) -> str | None:
    if default is None and name in STRENGTHS and STRENGTHS[name].default:
        return f"(default: {STRENGTHS[name].default:g})"
    return "" if default in (None, MISSING) else None


def _common_first(settings: Any) -> list[Field[Any]]:
    order = {name: place for place, name in enumerate(_COMMON)} if hasattr(settings, "seed") else {}
    return sorted(fields(settings), key=lambda each: order.get(each.name, len(order)))


def from_python[Settings: Checked](kind: type[Settings], options: Mapping[str, Any]) -> Settings:
    """Make settings from keywords. A list may also be one value or "a,b", and a path a string."""
    try:
        given = msgspec.to_builtins(
            {k: v for k, v in options.items() if v is not None}, enc_hook=_builtin
        )
        if isinstance(given.get("size"), list | tuple):
            given["size"] = "x".join(map(str, given["size"]))
        for each in fields(kind):
            value = given.get(each.name)
            if value is not None and "tuple[" in str(each.type) and not isinstance(value, tuple):
                is_joined = isinstance(value, str) and each.name != "arm"
                single = () if value == "none" else value.split(",") if is_joined else [value]
                given[each.name] = tuple(value if isinstance(value, list) else single)
        return msgspec.convert(given, kind, strict=False, dec_hook=lambda build, raw: build(raw))
    except (msgspec.ValidationError, TypeError) as error:
        raise FitgapError(f"Bad option: {error}.") from error


def _builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def as_typed(value: object) -> str:
    """Return a value as it would be typed after its option."""
    return ",".join(map(str, value)) or "none" if isinstance(value, tuple) else str(value)


def as_options(settings: Any) -> str:
    """Return the options that give `settings`, quoted for a shell. Defaults are left out."""
    # Such a model has other defaults, unless these two are given.
    stated = ("reg", "augment") if getattr(settings, "model", "") in MODELS_WITH_PRESETS else ()
    words = []
    for each in _common_first(settings):
        value, name = getattr(settings, each.name), option(each.name)
        if value == each.default and each.name not in stated:
            continue
        if isinstance(value, bool):
            words.append(name if value else f"--no-{name[2:]}")
        else:
            text = as_typed(value)
            words += [f"{name}={text}"] if text.startswith("-") else [name, text]
    return shlex.join(words)
