"""The first pass over a folder of photos, beside Keras's own loader.

    python benchmarks/loading.py PHOTOS.zip

The photos are enlarged, with grain so that they compress like camera files. The limit is the rate
of JPEG decoding alone, from memory at the smallest scale, times the number of cores.
"""

import argparse
import io
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from planted import read_photos

from fitgap.data.sources import open_source
from fitgap.data.store import prepare
from fitgap.framework import quiet_imports
from fitgap.settings import DataSettings

# Photo size, number of photos, size trained on.
CASES = [((213, 160), 20_000, 64), ((450, 338), 10_000, 64), ((4000, 3000), 64, 224)]
ROUNDS = 3


def write_set(folder: Path, photos: list[Image.Image], size: tuple[int, int], count: int) -> None:
    grain = np.random.default_rng(0).integers(-6, 7, (*size[::-1], 1), np.int16)
    for number in range(count):
        pixels = np.asarray(photos[number % len(photos)].resize(size)) + grain
        buffer = io.BytesIO()
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(buffer, "JPEG", quality=90)
        (folder / str(number % 2)).mkdir(exist_ok=True)
        (folder / str(number % 2) / f"{number}.jpg").write_bytes(buffer.getvalue())


def stock(folder: str, side: int) -> float:
    with quiet_imports():
        import keras
    started = time.perf_counter()
    for _ in keras.utils.image_dataset_from_directory(
        folder, image_size=(side, side), verbose=False
    ):
        finished = time.perf_counter()  # before the wait to close its iterator
    return finished - started


def fitgap(folder: str, side: int) -> float:
    with tempfile.TemporaryDirectory() as os.environ["FITGAP_CACHE"]:
        started = time.perf_counter()
        with open_source(DataSettings(data=folder)) as source:
            prepare(source, DataSettings(size=side))
        return time.perf_counter() - started


def limit(folder: str, side: int) -> float:
    paths = sorted(Path(folder).glob("*/*"))
    files, started = [path.read_bytes() for path in paths[:1000]], time.perf_counter()
    for file in files:
        image = Image.open(io.BytesIO(file))
        image.draft(None, (side, side))
        image.load()
    return (time.perf_counter() - started) * len(paths) / len(files) / os.cpu_count()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    photos = read_photos(parser.parse_args().photos)
    for size, count, side in CASES:
        with tempfile.TemporaryDirectory() as folder:
            write_set(Path(folder), photos, size, count)
            rates = count / np.array(
                [[timed(folder, side) for timed in (stock, fitgap, limit)] for _ in range(ROUNDS)]
            )
        ratios, (theirs, ours, most) = rates[:, 1] / rates[:, 0], np.median(rates, axis=0)
        print(
            f"{size} to {side}: stock {theirs:,.0f}, fitgap {ours:,.0f}, limit {most:,.0f} "
            "images a second, "
            f"ratio {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
        )


if __name__ == "__main__":
    main()
