"""All that a worker needs to carry out any task of a study."""

from dataclasses import dataclass, field

import numpy as np

from fitgap.data.source import PixelRange
from fitgap.data.store import Images
from fitgap.settings import Recipe
from fitgap.training.features import Features


@dataclass(frozen=True)
class Workload:
    """The data and the recipes, as they are sent to a worker.

    Attributes:
        recipes: between them, they switch on everything that any task will.
        train_count: the size of the largest training set.
        features: for each frozen backbone, by its name.
        pixel_range: black and white in the user's arrays, unless they are uint8.
    """

    images: Images
    labels: np.ndarray
    class_count: int
    recipes: list[Recipe]
    train_count: int
    features: dict[str, Features] = field(default_factory=dict)
    pixel_range: PixelRange | None = None

    def inputs_for(self, recipe: Recipe) -> Images | Features:
        return self.features[recipe.backbone_name] if recipe.is_frozen else self.images
