"""The levels of folders that could be the classes, with the evidence for each."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from fitgap.data.naming import (
    Kind,
    are_circumstances,
    are_usual_classes,
    is_also_a_thing,
    is_holder,
    is_stray,
    is_subset,
    is_unlabelled,
    kind_of,
)
from fitgap.data.sources.containers import Folder

Below = dict[str, set[str]]  # for each folder of a level, the names of all those inside it

# A reading is taken if it weighs at least LEAST_WEIGHT, and CLEAR_LEAD more than any other.
LEAST_WEIGHT, CLEAR_LEAD = -2, 2
_FEWEST_OF_A_RARE_CLASS = 5  # images
_WEIGHT_OF_NAMES = {
    Kind.PARTS: -6,  # never taken unasked
    Kind.VERSIONS: -4,  # this and the next are taken only if there is nothing else
    Kind.SOURCES: -4,
    Kind.SERIALS: -2,
    Kind.INDICES: -1,
}


class Evidence(NamedTuple):
    weight: int
    words: str


@dataclass(frozen=True)
class Reading:
    """One place where the classes may be.

    Attributes:
        choice: the value of `--labels-from` that insists on it.
        depth: where the classes are in a chain of folders, if they are folders.
        recurs: whether they are folders whose names recur inside those above.
    """

    choice: str
    description: str
    classes: list[str]
    evidence: list[Evidence]
    depth: int | None = None
    recurs: bool = False

    @property
    def weight(self) -> int:
        return sum(item.weight for item in self.evidence)


def clear_winner(readings: list[Reading]) -> Reading | None:
    """Return the reading that the evidence settles on, if it does."""
    ranked = sorted(readings, key=lambda reading: -reading.weight)
    if not ranked or ranked[0].weight < LEAST_WEIGHT:
        return None
    is_clear = all(ranked[0].weight - other.weight >= CLEAR_LEAD for other in ranked[1:])
    return ranked[0] if is_clear else None


def folder_readings(chains: Mapping[Folder, int], held_out: set[str]) -> list[Reading]:
    """Make a reading of each level that has several folders.

    Args:
        chains: counts the training images.
        held_out: the names of the folders in dev and test splits.
    """
    readings: list[Reading] = []
    outer: Reading | None = None
    total = sum(chains.values())
    for depth in range(max(map(len, chains), default=0)):
        loose = {chain[-1] for chain in chains if chain and len(chain) == depth}
        chains = {chain: count for chain, count in chains.items() if len(chain) > depth}
        sizes: Counter[str] = Counter()
        below: Below = defaultdict(set)
        for chain, count in chains.items():
            sizes[chain[depth]] += count
            below[chain[depth]].update(chain[depth + 1 :])
        if len(sizes) < 2:
            continue
        classes = _possible_classes(sizes, below, held_out)
        evidence = list(_weigh_names(classes, below, is_outermost=outer is None))
        recurs = outer is not None and _recurs(chains, depth, outer)
        if outer and recurs:
            evidence += _weigh_recurrence(classes, outer, loose)
        elif outer:
            evidence.append(Evidence(-2, f"they subdivide the {outer.description}"))
        if sizes.total() < total / 2:
            evidence.append(Evidence(-2 if outer is None else -4, "most images are outside them"))
        if doubt := _holds_the_set(sizes, below):
            evidence.append(doubt)
        number = str(len(readings) + 1)
        outer = Reading(number, f"folders at level {number}", classes, evidence, depth, recurs)
        readings.append(outer)
        if doubt:  # the next level is read as if the largest folder had been given
            largest, _ = sizes.most_common(1)[0]
            chains = {chain: count for chain, count in chains.items() if chain[depth] == largest}
            outer, total = None, sizes[largest]
    return readings


def _possible_classes(sizes: Counter[str], below: Below, held_out: set[str]) -> list[str]:
    """The folders of a level, less strays and any that holds more images of its neighbours."""
    usual = median(sizes.values())

    def is_class(name: str) -> bool:
        is_slight = sizes[name] < usual / 3 and name not in held_out
        is_rare_class = is_also_a_thing(name) and sizes[name] >= _FEWEST_OF_A_RARE_CLASS
        if is_unlabelled(name) or (is_stray(name) and is_slight and not is_rare_class):
            return False
        return name.isdecimal() or len((below[name] - {name}) & sizes.keys()) < 2

    classes = sorted(filter(is_class, sizes))
    return classes if len(classes) > 1 else sorted(sizes)


def _weigh_names(classes: list[str], below: Below, is_outermost: bool) -> Iterator[Evidence]:
    kind = kind_of(classes)
    if kind in _WEIGHT_OF_NAMES:
        yield Evidence(_WEIGHT_OF_NAMES[kind], f"they look like {kind.value}")
    elif _only_file_others(below) and not are_usual_classes(classes):
        yield Evidence(-4, "they look like a filing of the folders inside")
    if is_outermost:
        yield Evidence(2, "they are the outermost that could be classes")
        if kind is Kind.OUTCOMES:
            yield Evidence(2, f"they look like {kind.value}")


def _recurs(chains: Mapping[Folder, int], depth: int, outer: Reading) -> bool:
    """Whether most of a level's names are found inside several of the outer folders."""
    parents = defaultdict(set)
    for chain in chains:
        parents[chain[depth].casefold()].add(chain[outer.depth or 0])
    recurring = sum(len(found) > 1 for found in parents.values())
    return recurring >= max(2, 0.6 * len(parents))


def _weigh_recurrence(classes: list[str], outer: Reading, loose: set[str]) -> Iterator[Evidence]:
    """Classes recur under people, but so do sources under classes.

    Args:
        loose: the folders just above that hold images of their own.
    """
    recur = f"recur inside the {outer.description}"
    is_under_no_class = kind_of(outer.classes) in (Kind.PARTS, Kind.VERSIONS, Kind.SOURCES)
    may_subdivide = not is_under_no_class and not are_usual_classes(classes)
    if may_subdivide and are_usual_classes(outer.classes):
        yield Evidence(0, f"they {recur}, which look more like classes")
    elif may_subdivide and are_circumstances(classes):
        yield Evidence(-1, f"they {recur}, but look like where or how images were taken")
    elif may_subdivide and loose >= set(outer.classes):
        yield Evidence(0, f"they {recur}, but those have images of their own")
    elif "0" in classes and len(classes) < len(outer.classes):
        yield Evidence(3, f"the same few numbers, from 0, {recur}")
    # Videos are numbered afresh in each class, so it says little that numbers recur.
    elif is_under_no_class or kind_of(classes) not in (Kind.SERIALS, Kind.INDICES):
        yield Evidence(2, f"the same names {recur}")


def _only_file_others(below: Below) -> bool:
    """Such as lung_set/ and colon_set/, or a/ for abbey and airport."""
    return all(
        (len(inside) > 1 and is_subset(name))
        or (len(name) == 1 and inside and all(n.isalpha() and n[0] == name != n for n in inside))
        for name, inside in below.items()
    )


def _holds_the_set(sizes: Counter[str], below: Below) -> Evidence | None:
    """The evidence, if any, that the largest folder is the whole set, and its neighbours strays."""
    (largest, size), *others = sizes.most_common()
    inside, share = below[largest], size / sizes.total()
    is_mirrored = any(len(inside & below[name]) > 1 and not is_stray(name) for name, _ in others)
    if is_mirrored or inside & sizes.keys() - {largest}:
        return None
    if are_usual_classes([largest]) and are_usual_classes([name for name, _ in others]):
        return None
    words = f"{largest} may be the set, and the others strays"
    are_strays = all(is_stray(name) for name, _ in others)
    if len(inside) < 2:  # then its classes would be in file names or a table
        if are_strays and share >= 0.8 and not is_stray(largest):
            return Evidence(-6, words)
        return Evidence(-2, words) if is_holder(largest) and share > 0.5 else None
    has_peer = any(is_holder(name) and len(below[name]) > 1 for name, _ in others)
    if are_strays or (is_holder(largest) and share > 0.5 and not has_peer):
        return Evidence(-4, words)
    if kind_of(sizes) is Kind.OUTCOMES or kind_of(inside) not in (Kind.WORDS, Kind.OUTCOMES):
        return None
    # A weight of 0 leaves this level tied with the next, so that the user is asked.
    if any(below[name] for name, _ in others):
        return Evidence(0, words) if share >= 0.9 else None
    return Evidence(-4 if share >= 0.9 else 0, words) if share >= 0.7 else None
