"""Peak memory of a whole `train.py` run on 10,000 and 100,000 images, under a cap. Linux only.

    python benchmarks/memory.py

The cap is RLIMIT_DATA, which counts all private memory that a process reserves, and no mapped
file. The figure is the highest anonymous resident memory seen.
"""

import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

SIDE = 96  # so that 100,000 images, at 2.8 GB, are larger than the cap
CAP = 2 * 10**9
TRAIN = Path(__file__).parent.parent / "scripts" / "train.py"


def write_set(path: Path, count: int) -> None:
    random = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        file["y"] = np.arange(count) % 2
        images = file.create_dataset("x", (count, SIDE, SIDE, 3), np.uint8)
        for start in range(0, count, 1000):
            blocks = random.integers(0, 256, (1000, 8, 8, 3), np.uint8)
            images[start : start + 1000] = blocks.repeat(SIDE // 8, 1).repeat(SIDE // 8, 2)


def peak_bytes(command: list[str], cache: Path) -> int:
    peak = 0
    with subprocess.Popen(
        command,
        env={**os.environ, "FITGAP_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
    ) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"RssAnon:\s+(\d+)", status))])
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"train.py failed with status {process.returncode}")
    return 1024 * peak


def main() -> None:
    for count in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_set(folder / "set.h5", count)
            options = f"--data {folder}/set.h5 --model logistic --augment flip --epochs 1"
            command = [sys.executable, str(TRAIN), *options.split(), "--out", f"{folder}/run"]
            print(f"{count:,} images: {peak_bytes(command, folder / 'cache') / 1e6:,.0f} MB")


if __name__ == "__main__":
    main()
