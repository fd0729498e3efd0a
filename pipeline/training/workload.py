"""All that is needed to fit any of a job's recipes, in this process or in a worker."""

from dataclasses import dataclass, field

import numpy as np

from fitgap.data.store import Images
from fitgap.models.architecture import Problem
from fitgap.settings import Recipe
from fitgap.training.features import Features, cached_backbone


@dataclass(frozen=True)
class Workload:
    """The data and the recipes.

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
