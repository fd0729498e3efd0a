"""Fits a frozen backbone's head exactly, as ridge regression. It needs no framework."""

import numpy as np

from fitgap.scoring.calibration import Calibration
from fitgap.settings import Recipe
from fitgap.training.fitting import Fit, Until, Workload
from fitgap.training.plan import plan_architecture, plan_strengths
from fitgap.training.ridge import LinearHead, solve_path


class Solver:
    """A `Fitter` for a frozen backbone with L2. It takes no steps, so has no history.

    Args:
        calibration: turns the head's scores into logits, and goes into its weights.
    """

    def __init__(self, workload: Workload, calibration: Calibration) -> None:
        self._workload, self._calibration = workload, calibration

    def fit(
        self,
        recipe: Recipe,
        train: np.ndarray,
        dev: np.ndarray,
        seed: int,
        until: Until | None = None,
    ) -> Fit:
        """Solve for the images at positions `train`. Nothing is left for the rest to choose."""
        work, (_, temperature) = self._workload, self._calibration
        features = work.scored_features(recipe)
        architecture = plan_architecture(recipe, work.problem)
        strengths = plan_strengths(recipe, architecture, len(train))
        class_sizes = np.bincount(work.labels[train], minlength=work.problem.class_count)
        path = solve_path(features[train], work.labels[train], class_sizes)
        solved = path.head(2 * len(train) * strengths["l2"][0])
        head = LinearHead(solved.kernel / temperature, self._calibration(solved.bias))
        # Two classes share one output, which is the difference of their logits.
        kernel, bias = (np.diff(each) for each in head) if architecture.logit_count == 1 else head
        weights = {
            "output/kernel": kernel.astype(np.float32),
            "output/bias": bias.astype(np.float32),
        }

        def logits(positions: np.ndarray, exact: bool = False) -> np.ndarray:
            return head(features[positions])

        return Fit(architecture.as_built(weights), strengths, weights, [], 0, logits)
