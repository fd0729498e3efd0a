"""How well and how quickly copies are found.

python benchmarks/duplicates.py PHOTOS.zip [--folder validation] [--arrays SET.npz] [--count 100000]
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from planted import ALTERATIONS, EDITS, Verdict, digits, judge, product_shot, read_photos

KINDS = [*EDITS, *ALTERATIONS]
# A small set is searched several times, with one copy of each of its first images.
EACH, ROUNDS = 75, 2


def collage(photos: list[Image.Image], random: np.random.Generator) -> Image.Image:
    """A new image: a random part of one photo, blended with a part of another."""

    def part() -> Image.Image:
        photo = photos[random.integers(len(photos))]
        side = min(photo.size) * random.uniform(0.3, 0.8)
        left, top = random.random(2) * (np.array(photo.size) - side)
        return photo.resize((64, 64), box=(left, top, left + side, top + side))

    return Image.blend(part(), part(), 0.5)


def report(name: str, count: int, verdicts: Sequence[Verdict]) -> None:
    kinds, duplicate, grouped, joined, seconds = zip(*verdicts, strict=True)
    wall, processor = np.mean(seconds, axis=0)
    print(f"{name}: {max(joined)} of {count:,} distinct images joined")
    print(f"  {wall:.1f} s, {processor:.1f} s of processor time, for {count + len(kinds[0]):,}")
    choices = {kind: [kind] for kind in KINDS} | {"all light edits": list(EDITS)}
    for title, chosen in choices.items():
        rows = np.isin(kinds, chosen)
        found, certain = (np.array(hits)[rows].mean() for hits in (grouped, duplicate))
        print(f"  {title:26}{found:7.1%} grouped {certain:7.1%} as duplicates", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--folder", default="")
    parser.add_argument("--arrays", type=Path, help="also search this file's x_test")
    parser.add_argument("--count", type=int, default=100_000, help="0 skips the large sets")
    options = parser.parse_args()
    photos, random = read_photos(options.photos, options.folder), np.random.default_rng(1)
    styles = {"photos": lambda photo: photo, "product shots": lambda p: product_shot(p, random)}

    small = {name: [style(photo) for photo in photos] for name, style in styles.items()}
    small["digits"] = digits()
    if options.arrays:
        with np.load(options.arrays) as arrays:
            small[options.arrays.stem] = [Image.fromarray(image) for image in arrays["x_test"]]
    for name, images in small.items():
        kinds = KINDS * min(EACH, len(images) // len(KINDS))
        rounds = [judge(images, random.permutation(kinds), random) for _ in range(ROUNDS)]
        report(name, len(images), rounds)

    kinds = KINDS * EACH * ROUNDS
    distinct = options.count - len(kinds)
    if distinct >= len(kinds):
        for name, style in styles.items():
            images = (style(collage(photos, random)) for _ in range(distinct))
            report(f"blended {name}", distinct, [judge(images, kinds, random)])


if __name__ == "__main__":
    main()
