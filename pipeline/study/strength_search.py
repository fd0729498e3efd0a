"""Finds a strength that holds a network back, but still lets it learn.

It looks only at the training loss, at the epoch by which the fold's baseline had fitted its images.
So it needs no dev images, and a run whose strength passes simply carries on.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import entr

from fitgap.settings import Recipe
from fitgap.settings.strengths import STRENGTHS, Search
from fitgap.study.space import rounded, usual_values

FITTED = 0.02  # a training loss
_TRIES = 3
# On the pets and CIFAR-10, a strength that adds less to the training loss changes nothing, and one
# that takes back more of the baseline's fall leaves the network unable to learn.
_INERT, _TOO_WEAK = 0.015, 0.07
_TOO_STRONG = 0.7
_TOO_STRONG_TOGETHER = 0.8  # several regularisers each slow the start, and catch up later
_LEAST_FALL = 0.1  # a baseline that learnt less is nothing to measure against
_LOG_STEPS, _LINEAR_STEPS = 8, 4  # across a declared range


@dataclass
class StrengthSearch:
    """Moves some strengths of a recipe up or down together, over a few tries.

    Attributes:
        baseline: the training loss of the fold's baseline after each epoch, or none if it diverged.
        class_counts: of the training images.
        values: the strengths to try now.
    """

    recipe: Recipe
    names: tuple[str, ...]
    baseline: Sequence[float]
    class_counts: Sequence[int]
    values: dict[str, float] = field(init=False)

    def __post_init__(self) -> None:
        self._is_alone = len(self.recipe.reg) == 1 and not self.recipe.augment
        usual, self._moves = usual_values(self.recipe), list[float]()
        self.values = rounded({n: self._first_try(_range(n), usual[n]) for n in self.names})

    @property
    def epoch(self) -> int:
        """The epoch at which a try is judged."""
        fitted = (number for number, loss in enumerate(self.baseline, 1) if loss <= FITTED)
        return next(fitted, len(self.baseline))

    def rejects(self, losses: Sequence[float]) -> bool:
        """Judge a try by its training losses so far. If it fails, `values` moves on to the next."""
        if not self.baseline or len(self._moves) + 1 == _TRIES:
            return False
        lowest = min(self.baseline[: self.epoch])
        chance = entr(np.divide(self.class_counts, sum(self.class_counts))).sum()
        if (fall := chance - lowest) < _LEAST_FALL:
            return False
        move = self._move(min(losses) - lowest, fall)
        if self._moves and move * self._moves[-1] < 0:
            move = -self._moves[-1] / 2
        moved = rounded({name: _stepped(_range(name), x, move) for name, x in self.values.items()})
        if moved == self.values:
            return False
        self.values = moved
        self._moves.append(move)
        return True

    def _first_try(self, search: Search, usual: float) -> float:
        """Among other regularisers a factor starts a step weaker, or the network barely learns."""
        if self._is_alone:
            return usual * search.start
        return _stepped(search, usual, -1) if search.log else usual

    def _move(self, added: float, fall: float) -> float:
        if added / fall > (_TOO_STRONG if self._is_alone else _TOO_STRONG_TOGETHER):
            return -1
        if added < _TOO_WEAK:
            return 2 if added < _INERT else 1
        return 0


def _range(name: str) -> Search:
    search = STRENGTHS[name].search
    assert search
    return search


def _stepped(search: Search, value: float, steps: float) -> float:
    """A factor may leave its declared range, but a share of the units or labels may not."""
    if search.log:
        return value * math.pow(search.strongest / search.weakest, steps / _LOG_STEPS)
    step = (search.strongest - search.weakest) / _LINEAR_STEPS
    return min(max(value + steps * step, step / 2), search.strongest)
