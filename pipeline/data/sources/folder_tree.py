"""The images of a folder or archive as a tree, and the labels that each reading gives them."""

import re
from collections import Counter, defaultdict
from functools import cached_property

from fitgap.data.naming import Kind, class_key, is_stray, kind_of, roboflow_source
from fitgap.data.source import is_held_out, is_training
from fitgap.data.sources.containers import File, Folder
from fitgap.data.sources.folder_levels import Evidence, Reading, folder_readings
from fitgap.data.sources.folder_splits import Place, place_folders

# "class1" of class1_0.png, or failing a separator, "cat" of cat12.png
_NAME_BEFORE_NUMBER = re.compile(r"(.*?[^\W\d_].*?)[\s._\-(]+\d|(\D*[^\W\d_])\d")
_CAMERA_PREFIXES = {"img", "dsc", "dscn", "dscf", "pxl", "image", "photo", "screenshot", "frame"}


class Tree:
    """Some images, with the place of each. A list of labels has "" for an image without one."""

    def __init__(self, photos: list[File]) -> None:
        self.photos = photos
        place_of = place_folders(Counter(file.folder for file in photos))
        self.places = [place_of[file.folder] for file in photos]
        self.training = [at for at, place in enumerate(self.places) if is_training(place.split)]

    def readings(self) -> list[Reading]:
        """Set out the possible readings, outermost first."""
        chains = Counter(self.places[at].chain for at in self.training)
        held_out = {
            name for split, chain in set(self.places) if is_held_out(split) for name in chain
        }
        readings = folder_readings(chains, held_out)
        named = [self._names[at] for at in self.training if self._names[at]]
        classes = sorted(set(named))
        if len(named) <= len(self.training) / 2 or len(classes) > max(2, len(named) / 2):
            return readings
        if readings and (len(classes) < 2 or any(map(self._repeats_names, readings))):
            return readings
        filed = sum(count for chain, count in chains.items() if chain and not is_stray(chain[0]))
        evidence = []
        if readings and chains[()] < chains.total() / 2:
            evidence.append(Evidence(-2, "the images are in folders"))
        elif readings and filed < chains.total() / 5:
            evidence.append(Evidence(2, "nearly all images are in no folder"))
        return [*readings, Reading("names", "file names", classes, evidence)]

    def labels(self, reading: Reading) -> list[str]:
        """Return the label of each image. A held-out split may be laid out in a way of its own."""
        known = set(map(class_key, reading.classes))
        by_split = defaultdict(set)
        for place in set(self.places):
            by_split[place.split].add(place.chain)
        of_place = {
            Place(split, chain): label
            for split, chains in by_split.items()
            for chain, label in _label_chains(split, chains, known, reading.depth).items()
        }
        if reading.depth is None:
            labels = self._names.copy()
        else:
            labels = [of_place.get(place, "") for place in self.places]

        for split in by_split:
            if is_training(split):
                continue
            members = [at for at, place in enumerate(self.places) if place.split == split]
            in_folders = [of_place.get(self.places[at], "") for at in members]
            in_names = [self._names[at] for at in members]
            is_named = sum(class_key(name) in known for name in in_names) > len(members) / 3
            for at, folder, name in zip(members, in_folders, in_names, strict=True):
                labels[at] = folder or (name if is_named else "")
        return labels

    @cached_property
    def _names(self) -> list[str]:
        return [_class_in_name(file) for file in self.photos]

    def _repeats_names(self, reading: Reading) -> bool:
        """Whether the file names sort the images just as its folders do."""
        labels = self.labels(reading)
        pairs = {(self._names[at], labels[at]) for at in self.training if self._names[at]}
        names, folders = ({pair[side] for pair in pairs} for side in (0, 1))
        return len(pairs) == len(names) == len(folders)


def _class_in_name(file: File) -> str:
    match = _NAME_BEFORE_NUMBER.match(roboflow_source(file.parts[-1]) or file.stem)
    name = (match[1] or match[2]) if match else ""
    return "" if name.lower() in _CAMERA_PREFIXES else name


def _label_chains(
    split: str, chains: set[Folder], known: set[str], usual_depth: int | None
) -> dict[Folder, str]:
    """The class folder in each of one split's chains that has one."""
    depths = {}
    for chain in chains:
        found = [depth for depth, name in enumerate(chain) if class_key(name) in known]
        if found:
            depths[chain] = usual_depth if usual_depth in found else found[0]
    labels = {chain: chain[depth] for chain, depth in depths.items()}
    if not is_held_out(split):
        return labels
    # A held-out class that training lacks must be seen, since it is usually a misspelling.
    homes = {chain[:depth] for chain, depth in depths.items()} or _first_fork(chains)
    for chain in chains - labels.keys():
        for depth, name in enumerate(chain):
            if chain[:depth] in homes:
                labels[chain] = name
    return labels


def _first_fork(chains: set[Folder]) -> set[Folder]:
    """The outermost folder that holds several, if they could be classes."""
    for depth in range(max(map(len, chains))):
        deep = [chain for chain in chains if len(chain) > depth]
        if len(names := {chain[depth] for chain in deep}) > 1:
            return set() if kind_of(names) is Kind.PARTS else {deep[0][:depth]}
    return set()
