"""Runs contenders in turn, each time in a new process, and prints how they compare with fitgap."""

import importlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Case = dict[str, Any]

# Holds every library to the instructions of a processor without bfloat16.
AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
PRECISION = "float32" if AVX2_ONLY.items() <= os.environ.items() else "auto"
CNN_WIDTHS = (32, 64, 128, 128)
STUDY_FOLDS, STUDY_EPOCHS = 5, 28
STUDY_IMAGES = 7 * 400  # its arms, and the images that each is shown in an epoch of a fold


def turn(
    contender: str, case: Case, seconds: float | None = None, python: str = sys.executable
) -> tuple[Any, float]:
    """What `contenders.MODULE.FUNCTION(**case)` returns, and the whole process's seconds."""
    shutil.rmtree(f"{os.environ['FITGAP_CACHE']}/compiled", ignore_errors=True)  # peers have none
    started = time.perf_counter()
    command = [python, __file__, contender, json.dumps(case)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        print(f"{contender} ran out of time", file=sys.stderr)
        return np.nan, np.nan
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        print(f"{contender} did not run: {cause}", file=sys.stderr)
        return np.nan, np.nan
    return json.loads(done.stdout.splitlines()[-1]), time.perf_counter() - started


def contest(title: str, contenders: Mapping[str, str], case: Case, rounds: int) -> None:
    """Each contender returns its warm rate. The first is the reference."""
    results = np.array([[turn(name, case) for name in contenders.values()] for _ in range(rounds)])
    print(f"\n{title}")
    for name, own in zip(contenders, results.swapaxes(0, 1), strict=True):
        rate, seconds = np.median(own, axis=0)
        warm, cold = spread(results[:, 0, 0] / own[:, 0]), spread(own[:, 1] / results[:, 0, 1])
        print(
            f"  {name:<15}{rate:>9,.0f} a second, {warm};  cold {seconds:5.1f} s, {cold}",
            flush=True,
        )


def spread(ratios: np.ndarray) -> str:
    return f"{np.median(ratios):.2f}x ({ratios.min():.2f} to {ratios.max():.2f})"


def calls_a_second(function: Callable[[], object], seconds: float = 1.0) -> float:
    """`function` must wait for its result."""
    function(), function()
    times = [time.perf_counter()]
    while times[-1] - times[0] < seconds or len(times) < 4:
        function()
        times.append(time.perf_counter())
    return float(1 / np.median(np.diff(times)))


def epoch_rate(images: int, epoch_ends: list[float]) -> float:
    """Images a second. The first epoch, in which everyone compiles, is left out."""
    return images * (len(epoch_ends) - 1) / (epoch_ends[-1] - epoch_ends[0])


def noise(count: int, side: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8)


if __name__ == "__main__":
    module, _, function = sys.argv[1].partition(".")
    contender = getattr(importlib.import_module(f"contenders.{module}"), function)
    print(f"\n{json.dumps(contender(**json.loads(sys.argv[2])))}")
