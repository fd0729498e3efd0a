"""How well and how quickly copies are found.

python benchmarks/duplicates.py PHOTOS.zip [--folder validation] [--count 100000]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from PIL import Image
from planted import EDITS, judge, product_shot, read_photos, thumbnails

from fitgap.data.duplicates import connect
from fitgap.data.lookalikes import lookalike_pairs

COPIES = 900


def collage(photos: list[Image.Image], random: np.random.Generator) -> Image.Image:
    """A new image: a random part of one photo, blended with a part of another."""

    def part() -> Image.Image:
        photo = photos[random.integers(len(photos))]
        side = min(photo.size) * random.uniform(0.3, 0.8)
        left, top = random.random(2) * (np.array(photo.size) - side)
        return photo.resize((48, 48), box=(left, top, left + side, top + side))

    return Image.blend(part(), part(), 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--folder", default="")
    parser.add_argument("--count", type=int, default=100_000)
    options = parser.parse_args()
    photos, random = read_photos(options.photos, options.folder), np.random.default_rng(1)
    styles = {"photos": lambda photo: photo, "product shots": lambda p: product_shot(p, random)}
    for name, style in styles.items():
        found, joined = judge([style(photo) for photo in photos], COPIES, random)
        by_edit = zip(EDITS, found.reshape(-1, len(EDITS)).mean(axis=0), strict=True)
        print(f"{name}: {found.mean():.1%} found, {joined} of {len(photos):,} distinct joined")
        print("  " + ", ".join(f"{edit} {share:.1%}" for edit, share in by_edit))

        edits = list(EDITS.values())
        originals = [style(collage(photos, random).resize((96, 96))) for _ in range(COPIES)]
        copies = [edits[i % len(edits)](image, random) for i, image in enumerate(originals)]
        rest = (style(collage(photos, random)) for _ in range(options.count - 2 * COPIES))
        large = np.vstack([thumbnails(originals), thumbnails(rest), thumbnails(copies)])
        started = time.perf_counter()
        groups = connect(len(large), lookalike_pairs(large))
        print(
            f"  among {len(large):,}: {time.perf_counter() - started:.0f} s, "
            f"{np.mean(groups[:COPIES] == groups[-COPIES:]):.1%} found, "
            f"{len(large) - COPIES - len(set(groups[:-COPIES]))} distinct joined"
        )


if __name__ == "__main__":
    main()
