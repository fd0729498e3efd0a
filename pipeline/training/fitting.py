"""The one way in which runs, studies and searches get a trained network."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from fitgap.data.store import Images
from fitgap.models.architecture import Architecture, Problem
from fitgap.models.values import Strengths, Weights
from fitgap.settings import Recipe
from fitgap.training.features import Features, cached_backbone
from fitgap.training.result import Epoch


@dataclass(frozen=True)
class Workload:
    """All that is needed to fit any of a job's recipes, in this process or in a worker.

    Attributes:
        recipes: between them, they switch on everything that any fit will.
        train_count: the size of the largest training set.
        features: for each frozen backbone, by its name.
    """

    images: Images
    labels: np.ndarray
    problem: Problem
    recipes: list[Recipe]
    train_count: int
    features: dict[str, Features] = field(default_factory=dict)

    def features_for(self, recipe: Recipe) -> Features | None:
        """Return the features that stand in for the images in this recipe, if any do."""
        return self.features[name] if (name := cached_backbone(recipe)) else None

    def scored_features(self, recipe: Recipe) -> np.ndarray:
        """Return the `[images, features]` by which a frozen backbone's head answers."""
        features = self.features_for(recipe)
        assert features
        return features.as_scored(recipe.test_flips)


class Logits(Protocol):
    def __call__(self, positions: np.ndarray, exact: bool = False) -> np.ndarray:
        """Return `[n, classes]` for some images, with no dropout and no augmentation.

        They are computed in the training precision, or if `exact` in float32, as an export does.
        """


@dataclass(frozen=True)
class Fit:
    """A trained network. Nothing that is fitted later changes it.

    Attributes:
        best_epoch: the epoch that `weights` are from, counted from 1.
    """

    architecture: Architecture
    strengths: Strengths
    weights: Weights
    history: list[Epoch]
    best_epoch: int
    logits: Logits

    def calibrated(self, temperature: float) -> "Fit":
        """Return it with its last layer, and so its logits, divided by a temperature."""
        last = f"{self.architecture.layer_names[-1]}/"
        scaled = {
            name: w / temperature for name, w in self.weights.items() if name.startswith(last)
        }

        def logits(positions: np.ndarray, exact: bool = False) -> np.ndarray:
            return self.logits(positions, exact) / temperature

        return replace(self, weights=self.weights | scaled, logits=logits)


# Is shown the fit after each epoch, with its weights on the device, and says whether to end there.
Until = Callable[[Fit], bool]


class Fitter(Protocol):
    def fit(
        self,
        recipe: Recipe,
        train: np.ndarray,
        dev: np.ndarray,
        seed: int,
        until: Until | None = None,
    ) -> Fit:
        """Train afresh on the images at positions `train`, and let those at `dev` choose."""
