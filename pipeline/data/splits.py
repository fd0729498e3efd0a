"""Train, dev and test: the user's own where given, carved where not, and never leaking."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.relatives import Relatives, groupings, groups_per_class
from fitgap.data.saved_splits import find_saved_roles
from fitgap.data.source import split_role
from fitgap.data.stratify import carve, joined, shuffled_groups
from fitgap.errors import FitgapError, some
from fitgap.files import write_csv
from fitgap.settings import DataSettings

ROLES = ("train", "dev", "test")
_UNUSED = ""


@dataclass(frozen=True)
class Leak:
    """An image that left its split, because a copy or group-mate is in a more held-out one."""

    path: str
    split: str
    matches: str
    matches_split: str


@dataclass(frozen=True)
class Splits:
    """Positions of the images in each split.

    Attributes:
        dev_is_carved: whether dev was taken from train, and did not come with the data or a file.
        dropped: the images that corrections took out of each split.
    """

    train: np.ndarray
    dev: np.ndarray
    test: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    leaks: list[Leak] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    dev_is_carved: bool = False
    dropped: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def unsealed(self) -> np.ndarray:
        """Return train and dev together: all that a choice may rest on."""
        return np.union1d(self.train, self.dev)

    def by_role(self) -> dict[str, np.ndarray]:
        return {"train": self.train, "dev": self.dev, "test": self.test}

    def with_dropped(self, *roles: str) -> np.ndarray:
        """Return the images that some splits had before any corrections."""
        sides = (self.by_role(), self.dropped)
        return joined([side[role] for side in sides for role in roles if role in side])

    def without_dev(self) -> "Splits":
        """Return the splits of a run that is fitted on train and dev together."""
        dropped = {"train": np.setdiff1d(self.with_dropped("train", "dev"), self.unsealed)}
        dropped["test"] = np.setdiff1d(self.with_dropped("test"), self.test)
        return Splits(
            self.unsealed, np.empty(0, int), self.test, self.leaks, self.notes, False, dropped
        )


def make_splits(
    collection: Collection,
    settings: DataSettings,
    pool_dev: bool = False,
    shots: Relatives | None = None,
) -> Splits:
    """Return the splits that the data came with, and carve any others that are wanted.

    Args:
        pool_dev: treat a given dev split as more training images, for cross-validation.
        shots: relatives that a backbone found. They shape dev, but every model has one test set.
    """
    # Before any corrections, which would otherwise move images in and out of the test set.
    collection, is_kept = replace(collection, labels=collection.original_labels), collection.is_kept
    if settings.splits is None:
        roles, notes = _given_roles(collection, settings.test_split)
    else:
        roles, notes = _saved_roles(collection, Path(settings.splits), settings)
    if settings.test_fraction and "test" in roles:
        raise FitgapError("--test-fraction has no effect: the data has its own test split.")

    def carve_from_train(role: str, fraction: float) -> None:
        pool = np.flatnonzero(roles == "train")
        roles[_carve(collection, pool, role, fraction, settings.seed)] = role

    given, leaks = roles.copy(), _remove_leaks(collection, roles)
    if settings.test_fraction:  # before any pooling, so that every command seals the same images
        carve_from_train("test", settings.test_fraction)
    if shots:
        collection = collection.with_relatives(shots)
    if pool_dev:
        roles[np.isin(given, ("train", "dev")) & (roles != "test")] = "train"
        leaks = _remove_leaks(collection, roles)
    if dev_is_carved := "dev" not in roles:
        carve_from_train("dev", settings.dev_fraction)
    elif settings.dev_fraction != DataSettings.dev_fraction:
        raise FitgapError("--dev-fraction has no effect: the data has its own dev split.")
    train, dev, test = (np.flatnonzero((roles == role) & is_kept) for role in ROLES)
    dropped = {role: np.flatnonzero((roles == role) & ~is_kept) for role in ROLES}
    return Splits(train, dev, test, leaks, notes, dev_is_carved, dropped)


def check_splits(collection: Collection, splits: Splits) -> None:
    """Check that every class is trained on, and is in dev too if dev was carved from train."""
    labels, classes = collection.labels, collection.classes
    present = set(labels[collection.is_kept])  # corrections can empty a class
    if absent := present - set(labels[splits.train]):
        number = min(absent)
        leaked = {leak.path for leak in splits.leaks}
        if any(collection.paths[image] in leaked for image in np.flatnonzero(labels == number)):
            raise FitgapError(
                f"Every training image of class {classes[number]} has a copy or a group-mate in "
                "dev or test, which leaves none to train on. audit.py lists them."
            )
        cause = ", once the corrections are made" if collection.corrected else ""
        raise FitgapError(f"Class {classes[number]} has no training images{cause}.")
    carved = collection.original_labels[splits.with_dropped("dev")]
    if splits.dev_is_carved and not len(splits.dev) and len(carved):
        raise FitgapError("The corrections drop every dev image.")
    if splits.dev_is_carved and (absent := present - set(carved)):
        number = min(absent)
        images = splits.train[labels[splits.train] == number]
        count, groups = len(images), len(set(collection.certain_groups[images]))
        cause = "it has 1 training image" if count == 1 else f"it has {count} training images"
        if groups < count:
            noun = "group" if groups == 1 else "groups"
            cause += f", in {groups} {noun} of copies or related images"
            cause += " (audit.py shows them; --duplicates exact joins only identical ones)"
        raise FitgapError(
            f"Class {classes[number]} is too small to split into train and dev: {cause}. "
            "Add images to it, or remove it."
        )


def split_rows(collection: Collection, splits: Splits) -> list[tuple[str, str, str, str]]:
    """Return the path, label, split and digest of each image that is in a split."""
    paths, classes, labels = collection.paths, collection.classes, collection.labels
    return [
        (paths[image], classes[labels[image]], role, collection.digests[image])
        for role, images in splits.by_role().items()
        for image in images
    ]


def write_splits(path: Path, collection: Collection, splits: Splits) -> None:
    write_csv(path, ("path", "label", "split", "digest"), split_rows(collection, splits))


def _carve(
    collection: Collection, pool: np.ndarray, role: str, fraction: float, seed: int
) -> np.ndarray:
    """Take a share of the pool, keeping together all the relatives that the classes can spare."""
    labels, certain = collection.labels, collection.certain_groups
    sides_left = 2 if role == "test" else 1  # dev is still to come
    available = groups_per_class(certain, labels, pool)
    for groups in groupings(collection.relatives, labels, pool, sides_left + 1):
        shuffled = shuffled_groups(pool, groups, collection.digests, f"{seed} {role}")
        taken, left = map(joined, carve(shuffled, labels, fraction))
        is_taken_from = (groups_per_class(certain, labels, taken) > 0) | (available < 2)
        needed = np.minimum(available - 1, sides_left)
        if is_taken_from.all() and (groups_per_class(certain, labels, left) >= needed).all():
            break
    return taken


def _given_roles(collection: Collection, sealed: str | None) -> tuple[np.ndarray, list[str]]:
    counts = Counter(collection.given_splits)
    role_of = {name: (split_role(name) or _UNUSED) if name else "train" for name in counts}
    if sealed is not None:
        names = [name for name in counts if name and name.casefold() == sealed.casefold()]
        names = names or [name for name in counts if name and role_of[name] == split_role(sealed)]
        if not names:
            given = some(sorted(filter(None, counts))) or "none"
            raise FitgapError(f"--test-split {sealed} is not a split. The data's splits: {given}.")
        role_of = {name: _UNUSED if role == "test" else role for name, role in role_of.items()}
        role_of |= dict.fromkeys(names, "test")
        if "train" not in role_of.values():
            raise FitgapError(f"--test-split {sealed} would leave nothing to train on.")
    notes = [
        f"The {counts[name]:,} images in the split {name} are not used."
        for name in sorted(counts)
        if role_of[name] == _UNUSED
    ]
    return np.array([role_of[name] for name in collection.given_splits], "U5"), notes


def _saved_roles(
    collection: Collection, path: Path, settings: DataSettings
) -> tuple[np.ndarray, list[str]]:
    """Roles as a splits.csv has them. New images join train, unless they came held out."""
    roles, gone = find_saved_roles(collection, path)
    given, _ = _given_roles(collection, sealed=None)
    labels, new = collection.labels, roles == ""
    notes = [f"{gone:,} images in {path} are no longer in the data."] if gone else []
    roles[new & (given == "train")] = "train"
    if "dev" in roles and (added := np.setdiff1d(labels[new], labels[~new])).size:
        roles[np.isin(labels, added) & (given == "dev")] = "dev"
        lacking = np.isin(labels, np.setdiff1d(added, labels[roles == "dev"]))
        share = np.mean(roles[~new & (roles != "test")] == "dev")
        pool = np.flatnonzero(lacking & (roles == "train"))
        roles[_carve(collection, pool, "dev", share, settings.seed)] = "dev"
        names = some(collection.classes[number] for number in added)
        notes.append(f"New since {path}, and shared between train and dev only: {names}.")
    for role, fate in (("train", "join the training side"), (_UNUSED, "are not used")):
        if count := int((new & (roles == role)).sum()):
            notes.append(f"{count:,} images that are not in {path} {fate}.")
    return roles, notes


def _remove_leaks(collection: Collection, roles: np.ndarray) -> list[Leak]:
    """Leave certain relatives only in their most held-out split, changing `roles` in place."""
    keeper: dict[int, int] = {}
    paths, leaks = collection.paths, []
    for role in reversed(ROLES):
        for image in np.flatnonzero(roles == role).tolist():
            kept = keeper.setdefault(collection.certain_groups[image], image)
            if roles[kept] != role:
                leaks.append(Leak(paths[image], role, paths[kept], str(roles[kept])))
                roles[image] = _UNUSED
    return leaks
