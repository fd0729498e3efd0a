"""Does fine-tuning the default backbone beat its solved head?

    python benchmarks/fine_tuning.py DATA

Both learn from 250 of CIFAR-10's training images, and are scored on 500 others of those.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fitgap

arrays = np.load(Path(sys.argv[1], "cifar10_small.npz"))
order = np.random.default_rng(0).permutation(len(arrays["y_train"]))
data = {
    f"{kind}_{split}": arrays[f"{kind}_train"][chosen]
    for kind in "xy"
    for split, chosen in (("train", order[:250]), ("test", order[250:750]))
}
said = []
for job, options in ((fitgap.tune, {}), (fitgap.train, {"fine_tune": True, "batch_size": 16})):
    with tempfile.TemporaryDirectory() as os.environ["FITGAP_CACHE"]:
        began, out = time.perf_counter(), Path(os.environ["FITGAP_CACHE"], "run")
        score = job(data, model="pretrained", **options, out=out).result.test
    said.append(f"{job.__name__}: {score.accuracy:.1%} in {time.perf_counter() - began:.0f} s")
print(*said, sep="\n")
