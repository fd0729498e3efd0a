"""The plan of a study: which images each run trains on, watches and is scored on."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.feed import Batching
from fitgap.data.relatives import groupings
from fitgap.data.stratify import carve, deal_folds, joined, shuffled_groups
from fitgap.errors import FitgapError
from fitgap.settings import CompareSettings, Recipe
from fitgap.settings.commands import CrossValidated
from fitgap.study.arms import Arm
from fitgap.training.plan import plan_schedule

STEPS_PER_RUN = 350  # on a small set. Fewer than a single run's, because there are dozens


@dataclass(frozen=True)
class Fold:
    """What all arms share. `seed` sets their starting weights, batch order and random draws.

    Attributes:
        train: the training images for each fraction of the learning curve, and for 1.
    """

    repeat: int
    number: int
    train: dict[float, np.ndarray]
    dev: np.ndarray
    scored: np.ndarray
    seed: int

    @property
    def name(self) -> str:
        return f"repeat{self.repeat + 1}-fold{self.number + 1}"


@dataclass(frozen=True)
class Task:
    """One training. It serves two arms if they differ only in early stopping."""

    arms: tuple[Arm, ...]
    fold: Fold
    fraction: float


@dataclass(frozen=True)
class Design:
    """Every arm on every fold.

    Attributes:
        pool: the images that take part, which is all but the test set.
    """

    arms: list[Arm]
    pool: np.ndarray
    folds: list[Fold]
    fractions: list[float]

    @property
    def recipes(self) -> list[Recipe]:
        return [arm.recipe for arm in self.arms]

    @property
    def train_count(self) -> int:
        return max(len(fold.train[1]) for fold in self.folds)

    @property
    def curve_arms(self) -> list[Arm]:
        """The learning curve follows the reference, and the full recipe or else the last arm."""
        others = self.arms[1:]
        return [self.arms[0], next((arm for arm in others if arm.name == "all"), others[-1])]

    def fingerprint(self, collection: Collection) -> str:
        """Return the fingerprint of every side of every fold."""
        sides = (side for f in self.folds for side in (*f.train.values(), f.dev, f.scored))
        return collection.fingerprint(*sides)

    def tasks(self) -> list[Task]:
        """Return every training that the study needs."""
        tasks = []
        for fraction in (1.0, *self.fractions):
            sharing: dict[Recipe, list[Arm]] = defaultdict(list)
            for arm in self.arms if fraction == 1 else self.curve_arms:
                sharing[replace(arm.recipe, early_stop=False)].append(arm)
            tasks += [Task(tuple(a), f, fraction) for f in self.folds for a in sharing.values()]
        return tasks


def plan_study(
    settings: CompareSettings, arms: list[Arm], collection: Collection, pool: np.ndarray
) -> Design:
    """Deal the folds, and give each arm its number of epochs."""
    fractions = sorted(set(settings.learning_curve))
    design = Design(arms, pool, plan_folds(settings, collection, pool, fractions), fractions)

    def with_epochs(recipe: Recipe) -> Recipe:
        steps = Batching.even(design.train_count, recipe.batch_size).steps
        return replace(recipe, epochs=plan_schedule(recipe, steps, STEPS_PER_RUN).longest)

    return replace(design, arms=[Arm(arm.name, with_epochs(arm.recipe)) for arm in arms])


def plan_folds(
    settings: CrossValidated,
    collection: Collection,
    pool: np.ndarray,
    fractions: Sequence[float] = (),
) -> list[Fold]:
    """Deal the folds. Guessed relatives are parted only if no folds can be made otherwise."""
    needs = (3, max(3, settings.folds))  # groups in a class: for one fold's sides, or every fold
    *guessed, certain = groupings(collection.relatives, collection.labels, pool, *needs)
    for groups in guessed:
        with suppress(FitgapError):
            return _deal(settings, collection, groups, pool, fractions)
    return _deal(settings, collection, certain, pool, fractions)


def _deal(
    settings: CrossValidated,
    collection: Collection,
    groups: np.ndarray,
    pool: np.ndarray,
    fractions: Sequence[float],
) -> list[Fold]:
    labels = collection.labels

    def shuffled(images: np.ndarray, *salt: int) -> list[np.ndarray]:
        return shuffled_groups(images, groups, collection.digests, str(salt))

    folds = []
    for repeat in range(settings.repeats):
        dealt = deal_folds(shuffled(pool, settings.seed, repeat), labels, settings.folds)
        for number, scored in enumerate(dealt):
            identity = (settings.seed, repeat, number)
            rest = shuffled(np.setdiff1d(pool, scored), *identity)
            dev, train = carve(rest, labels, settings.dev_fraction)
            subsets = {part: joined(carve(train, labels, part)[0]) for part in fractions}
            seed = int(np.random.SeedSequence(identity).generate_state(1)[0])
            fold = Fold(repeat, number, {**subsets, 1: joined(train)}, joined(dev), scored, seed)
            _check_fold(fold, collection, groups, pool, settings.folds)
            folds.append(fold)
    return folds


def _check_fold(
    fold: Fold, collection: Collection, groups: np.ndarray, pool: np.ndarray, count: int
) -> None:
    labels = collection.labels
    missing = set(labels[pool]) - set(labels[fold.train[1]])
    if missing or not all(map(len, (fold.dev, fold.scored, *fold.train.values()))):
        rarest = min(missing, default=np.bincount(labels[pool]).argmin())
        found = len(set(groups[pool[labels[pool] == rarest]]))
        raise FitgapError(
            f"Class {collection.classes[rarest]} is too small for {count} folds: it has only "
            f"{found} independent images or groups. Add images, or try other --folds."
        )
