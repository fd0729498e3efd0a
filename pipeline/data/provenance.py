"""provenance.json: exactly which images and libraries a job began with."""

import hashlib
import platform
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.splits import ROLES, Splits, split_rows
from fitgap.errors import some

_PACKAGES = ("fitgap", "keras", "keras-hub", "tensorflow", "jax", "numpy", "pillow")


@dataclass(frozen=True)
class Provenance:
    """A job's inputs.

    Attributes:
        fingerprint: of `images`.
        images: by path, the digest of the content, the label and the split.
        network: the digest of the user's own, if any.
    """

    versions: dict[str, str]
    fingerprint: str
    images: dict[str, tuple[str, str, str]]
    network: str | None = None

    @property
    def release(self) -> str:
        """Return the version of fitgap that began the job."""
        return self.versions.get("fitgap", "")

    def saved_splits(self, collection: Collection, now: Splits) -> Splits:
        """Return the splits as they were, if they are of the same images and part no group.

        Otherwise return `now`, whose differences can then be named.
        """
        was = np.array([self.images.get(path, ("", "", ""))[2] for path in collection.paths])
        train, dev, test = sides = [np.flatnonzero(was == role) for role in ROLES]
        groups = np.concatenate([np.unique(collection.certain_groups[side]) for side in sides])
        same_images = np.array_equal(np.flatnonzero(was != ""), np.union1d(now.unsealed, now.test))
        if not same_images or len(np.unique(groups)) < len(groups):
            return now
        return replace(now, train=train, dev=dev, test=test)

    def differences(self, now: "Provenance") -> str:
        """Say how the inputs have changed since, or return "" if they are the same."""
        changes = {
            "new": [path for path in now.images if path not in self.images],
            "replaced": ["the --network file"] if self.network != now.network else [],
            "gone": [path for path in self.images if path not in now.images],
        }
        both = [path for path in self.images if path in now.images]
        for at, kind in enumerate(("edited", "relabelled", "in another split")):
            changes[kind] = [path for path in both if self.images[path][at] != now.images[path][at]]
        return "; ".join(f"{kind}: {some(paths, 3)}" for kind, paths in changes.items() if paths)


def take_provenance(collection: Collection, splits: Splits, network: Path | None) -> Provenance:
    """Record the images, the network file and the libraries that a job begins with."""
    rows = split_rows(collection, splits)
    images = {path: (digest, label, role) for path, label, role, digest in rows}
    fingerprint = collection.fingerprint(*splits.by_role().values())
    digest = hashlib.sha256(network.read_bytes()).hexdigest()[:32] if network else None
    return Provenance(_versions(), fingerprint, images, digest)


def this_release() -> str:
    """Return the installed version of fitgap."""
    return _versions().get("fitgap", "")


def _versions() -> dict[str, str]:
    found = {name: d.version for name in _PACKAGES for d in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **found}
