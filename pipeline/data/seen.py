"""seen.npz: lets a run know its train and dev images by their pixels, however they are saved."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fitgap.data.decoding import Framing, brightened, decode_pixels, digest_of
from fitgap.data.source import Raw
from fitgap.files import replacing

if TYPE_CHECKING:  # the processes that decode would take a second to load them
    from fitgap.data.collection import Collection
    from fitgap.data.splits import Splits

FILE = "seen.npz"


def pixel_digest(pixels: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()[:16]


def save_seen(folder: Path, collection: "Collection", splits: "Splits") -> None:
    """Save the `pixel_digest` of each train and dev image."""
    digests: dict[str, Any] = {
        role: np.array([pixel_digest(collection.images[at]) for at in positions.tolist()], "S")
        for role, positions in (("dev", splits.dev), ("train", splits.train))
    }
    with replacing(folder / FILE) as scratch:
        np.savez(scratch, **digests)


def load_seen(folder: Path) -> dict[str, str]:
    """Return "train" or "dev" by `pixel_digest`. A run from before 0.3.0 has none."""
    if not (folder / FILE).exists():
        return {}
    with np.load(folder / FILE) as saved:
        return {digest.decode(): role for role, digests in saved.items() for digest in digests}


def decode_and_identify(
    raw: Raw, framing: Framing, gain: int | None
) -> tuple[np.ndarray | str, str, str]:
    """Return `decode_pixels`, and given the run's gain, the digests of the pixels and the file."""
    pixels = decode_pixels(raw, framing)
    if isinstance(pixels, str) or gain is None:
        return pixels, "", ""
    return pixels, pixel_digest(brightened(pixels, gain)), digest_of(raw)
