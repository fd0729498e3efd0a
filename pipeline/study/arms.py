"""The recipes that a study compares. The first is the reference for all the others."""

import re
import shlex
from collections import Counter
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from io import StringIO
from typing import Any

from fitgap.errors import FitgapError, some
from fitgap.models.hub import BACKBONES
from fitgap.settings import CompareSettings, Recipe
from fitgap.settings.checks import option, project
from fitgap.settings.options import parse_options
from fitgap.settings.recipe import Network
from fitgap.settings.strengths import AUGMENTATIONS, AUTO_FLIP, REGULARISERS, STRENGTHS
from fitgap.study.space import search_space
from fitgap.training.plan import check_recipe

_NAME = re.compile(r"\w[\w.=+ -]{0,59}")  # it also names a folder
_SWEPT = (*STRENGTHS, "weight_decay", "learning_rate")
_ALL_OFF = {"reg": (), "augment": (), "early_stop": False, "weight_decay": 0.0, "test_flips": False}
# Another family drops whatever was chosen to suit the baseline's.
_OTHER_MODEL = vars(Network()) | dict.fromkeys(("optimizer", "learning_rate", "schedule"))
_SINGLES: dict[str, dict[str, Any]] = {
    **{name: {"reg": (name,)} for name in REGULARISERS},
    **{name: {"augment": (name,)} for name in AUGMENTATIONS if name != AUTO_FLIP},
    "test-flips": {"test_flips": True},
    **{name: _OTHER_MODEL | {"model": name} for name in ("fastnet", "pretrained")},
    **{name: _OTHER_MODEL | {"model": "pretrained", "backbone": name} for name in BACKBONES},
}


@dataclass(frozen=True)
class Arm:
    """A recipe to compare.

    Attributes:
        searched: the strengths that each fold finds for itself.
        open_ended: whether a run ends once it has converged, with the recipe's epochs as a limit.
    """

    name: str
    recipe: Recipe
    searched: tuple[str, ...] = ()
    open_ended: bool = False

    @property
    def is_tuned(self) -> bool:
        """Whether the study finds both its strengths and its length."""
        return bool(self.searched) and self.open_ended


def plan_arms(settings: CompareSettings) -> list[Arm]:
    """Return the arms that the settings call for."""
    full = project(settings, Recipe)
    if settings.leave_one_out:
        if settings.arms or settings.arm or settings.sweep:
            raise FitgapError("--leave-one-out sets the arms: drop --arms, --arm and --sweep.")
        arms = [Arm("all", full), *_each_left_out(full)]
    else:
        baseline = _switched(full, **_ALL_OFF)
        own = [_own_arm(text, baseline) for text in (*_sweep(settings.sweep), *settings.arm)]
        standard = {arm.name: arm for arm in _each_alone(full)}
        wanted = settings.arms if settings.arms is not None else () if own else standard
        known = [*{**standard, **_SINGLES}]
        if unknown := set(wanted) - {"baseline", *known}:
            raise FitgapError(
                f"--arms has no {some(sorted(unknown))}. Choose from {', '.join(known)}."
            )
        chosen = [
            standard.get(name) or Arm(name, _switched(full, **_ALL_OFF | _SINGLES[name]))
            for name in known
            if name in wanted
        ]
        arms = [Arm("baseline", baseline), *map(_with_search, chosen), *own]
    if len(arms) < 2:
        raise FitgapError("There is nothing to compare: the study has only one arm.")
    for name, count in Counter(arm.name.casefold() for arm in arms).items():
        if count > 1:
            raise FitgapError(f"Two arms are called {name}.")
    for arm in arms:
        check_recipe(arm.recipe)
    return arms


def _with_search(arm: Arm) -> Arm:
    free = search_space(arm.recipe).keys() & STRENGTHS
    return replace(arm, searched=tuple(sorted(n for n in free if STRENGTHS[n].listed_in == "reg")))


def _parts(full: Recipe) -> dict[str, dict[str, Any]]:
    """What each part of the full recipe switches on."""
    parts: dict[str, dict[str, Any]] = {name: _SINGLES[name] for name in full.reg}
    for field in ("weight_decay", "augment", "test_flips", "early_stop"):
        if value := getattr(full, field):
            parts[option(field)[2:]] = {field: value}
    return parts


def _each_alone(full: Recipe) -> list[Arm]:
    alone = [Arm(name, _switched(full, **_ALL_OFF | on)) for name, on in _parts(full).items()]
    return [*alone, Arm("all", full)] if len(alone) > 1 else alone


def _each_left_out(full: Recipe) -> list[Arm]:
    arms = []
    for name, on in _parts(full).items():
        off = {field: _ALL_OFF[field] for field in on}
        if "reg" in on:
            off["reg"] = tuple(other for other in full.reg if other != name)
        arms.append(Arm(f"no-{name}", _switched(full, **off)))
    return arms


def _switched(recipe: Recipe, **switches: Any) -> Recipe:
    """`recipe` with other switches, less the strengths of whatever is then off."""
    lists = {"reg": recipe.reg, "augment": recipe.augment} | switches
    unused = (name for name, each in STRENGTHS.items() if each.switch not in lists[each.listed_in])
    changes: dict[str, Any] = switches | dict.fromkeys(unused)
    return replace(recipe, **changes)


def swept_values(sweep: str | None) -> dict[str, float]:
    """Return the value that each arm of a `--sweep` has, by the arm's name."""
    names = (text.partition(":")[0] for text in _sweep(sweep))
    return {name: float(name.partition("=")[2]) for name in names}


def _sweep(text: str | None) -> list[str]:
    """The sweep, written out as arms of the user's own."""
    if text is None:
        return []
    name, _, values = text.partition("=")
    field = name.strip().replace("-", "_")
    if field not in _SWEPT or not values:
        names = ", ".join(option(field)[2:] for field in _SWEPT)
        raise FitgapError(f"--sweep takes NAME=VALUE,VALUE,... with one of these names: {names}.")
    strength = STRENGTHS.get(field)
    switch = f"--{strength.listed_in} {strength.switch}" if strength else ""
    return [
        f"{option(field)[2:]}={value}: {switch} {option(field)}={value}"
        for value in map(str.strip, values.split(","))
    ]


def _own_arm(text: str, baseline: Recipe) -> Arm:
    name, colon, options = (part.strip() for part in text.partition(":"))
    if not (colon and _NAME.fullmatch(name)):
        raise FitgapError(
            f'--arm takes "NAME: OPTIONS", with a short name of letters, digits, spaces and .=+- '
            f"only, not {text!r}."
        )
    try:
        with redirect_stderr(StringIO()) as complaint:
            words = shlex.split(options)
            recipe = parse_options(Recipe, words, baseline, prog=f"arm {name}")
        check_recipe(recipe)
    except SystemExit as error:  # how the parser refuses
        raise FitgapError(f"In the arm {name}:\n{complaint.getvalue().rstrip()}") from error
    except (FitgapError, ValueError) as error:
        raise FitgapError(f"In the arm {name}: {error}") from error
    return Arm(name, recipe)
