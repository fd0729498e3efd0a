"""The time and memory of `tune`'s own work at its limit: 100,000 images of 1,000 uneven classes.

    python benchmarks/solver_scale.py

The features are random clusters as wide as the default backbone's, so no image is read.
"""

import resource
import time
from types import SimpleNamespace

import numpy as np

from fitgap.scoring.metrics import score
from fitgap.study.folds import Dealing, plan_even_folds
from fitgap.study.tuning.nested import FoldHeads, Nested, usual_folds

IMAGES, CLASSES, WIDTH = 100_000, 1000, 768

random = np.random.default_rng(0)
shares = np.geomspace(1, 10, CLASSES)
labels = random.choice(CLASSES, IMAGES, p=shares / shares.sum())
features = random.standard_normal((IMAGES, WIDTH), np.float32)
features += 0.2 * random.standard_normal((CLASSES, WIDTH), np.float32)[labels]
collection = SimpleNamespace(
    labels=labels, relatives=[], digests=[*map(str, range(IMAGES))], is_kept=np.ones(IMAGES, bool)
)

began = time.perf_counter()
folds = plan_even_folds(Dealing(0, usual_folds(IMAGES), 1), collection, np.arange(IMAGES))
heads, nested = FoldHeads(features, labels, CLASSES, folds), Nested(folds)
nested.consider(heads)
heads.path(), heads.learning_curve(heads.choose().strength)
accuracy = score(nested.out_of_fold()[1], labels).accuracy
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(f"{accuracy:.1%} out of fold, in {time.perf_counter() - began:.0f} s and {peak:.1f} GB")
