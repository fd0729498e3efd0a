"""Cross-validates a ridge head, nested, so that no scored image has a say in any choice."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from fitgap.data.stratify import spread_sample
from fitgap.scoring.calibration import Calibration, best_calibration
from fitgap.scoring.metrics import brier
from fitgap.study.folds import Fold
from fitgap.study.tuning.solution import CurvePoint, PathPoint
from fitgap.training.ridge import RidgePath, solve_path

STRENGTHS = [float(f"{each:.2g}") for each in np.geomspace(1e6, 0.1, 22)]

_MOST_SCORES, _FEWEST_CHOOSING = 200_000, 2000  # images times classes, and images, in one choice
_CURVE_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
_SMALL_SET = 800
_GAIN = 2  # standard errors


def usual_folds(image_count: int) -> int:
    """Return how many folds to deal. A small set's heads would miss a fifth of their images."""
    return 10 if image_count <= _SMALL_SET else 5


class Choice(NamedTuple):
    """A lambda and a calibration, with the Brier score of each image that chose them."""

    strength: float
    calibration: Calibration
    errors: np.ndarray

    def gains_on(self, other: "Choice") -> bool:
        """Say whether it is better than another on the same images, by more than chance."""
        gains = other.errors - self.errors
        return bool(gains.mean() > _GAIN * gains.std() / np.sqrt(len(gains)))


class FoldHeads:
    """The heads that one set of features gives on some folds.

    Args:
        features, labels: of every image in the collection.
        balances: whether the answers take every class to be equally common.
    """

    def __init__(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        class_count: int,
        folds: Sequence[Fold],
        strengths: list[float] = STRENGTHS,
        balances: bool = False,
    ) -> None:
        self._features, self._labels, self._folds = features, labels, folds
        self._strengths, self._balances = strengths, balances
        self._pool = np.unique(np.concatenate([fold.train[1] for fold in folds]))
        self._class_sizes = np.bincount(labels[self._pool], minlength=class_count)
        self._paths: dict[frozenset[str], RidgePath] = {}

    def choose(self, outer: Fold | None = None) -> Choice:
        """Choose by cross-validation within a fold's training images, or else within them all."""
        left_out = [outer] if outer else []
        inner = [
            f for f in self._folds if not outer or (f.repeat == outer.repeat and f is not outer)
        ]
        held_out = [np.intersect1d(fold.scored, self._pool) for fold in inner]
        # An image says nothing of lambda where its class was not fitted at all.
        telling = [
            images[self._path(fold, *left_out).class_shares[self._labels[images]] > 0]
            for fold, images in zip(inner, held_out, strict=True)
        ]
        chosen = [
            self._sample(at, len(inner)) for at in (telling if any(map(len, telling)) else held_out)
        ]
        scores = np.hstack(
            [
                self._path(fold, *left_out).scores(self._features[images], self._strengths)
                for fold, images in zip(inner, chosen, strict=True)
            ]
        )
        labels = self._labels[np.concatenate(chosen)]
        best = int(np.argmin([_squared_error(each, labels) for each in scores]))
        counts = self._class_sizes
        calibration = best_calibration(scores[best], labels, counts)
        errors = brier(softmax(calibration(scores[best]), axis=1), labels)
        if self._balances:
            priors = calibration.temperature * np.log(counts.clip(1) / counts.max())
            calibration = calibration._replace(offsets=calibration.offsets - priors)
        return Choice(self._strengths[best], calibration, errors)

    def logits(self, choice: Choice, fold: Fold | None = None) -> np.ndarray:
        """Return those of a fold's scored images, or else the whole pool's head's for any image."""
        path = self._path(fold) if fold else self._path()
        features = self._features[fold.scored] if fold else self._features
        return choice.calibration(path.head(choice.strength)(features))

    def path(self) -> list[PathPoint]:
        """Return the train and held-out scores at each lambda."""
        train, held_out = self._measure(
            [(f.train[1], self._path(f)) for f in self._folds], self._strengths
        )
        outputs = 1 if len(self._class_sizes) == 2 else len(self._class_sizes)
        return [
            PathPoint(strength, a, b, c, d, outputs * self._path().effective_parameters(strength))
            for strength, (a, c), (b, d) in zip(self._strengths, train, held_out, strict=True)
        ]

    def learning_curve(self, strength: float) -> list[CurvePoint]:
        """Return the scores of heads that are fitted on ever more of their folds' images."""
        points, usual = [], np.mean([len(fold.train[1]) for fold in self._folds])
        for share in _CURVE_SHARES:
            if share < 1 and share * usual < len(self._class_sizes):
                continue
            fits = []
            for fold in self._folds:
                images = spread_sample(
                    fold.train[1], self._labels, round(share * len(fold.train[1])) or 1
                )
                fits.append((images, self._path(fold) if share == 1 else self._solve(images)))
            [(train_accuracy, _)], [(accuracy, _)] = self._measure(fits, [strength])
            points.append(CurvePoint(round(share * usual), train_accuracy, accuracy))
        return points

    def _measure(
        self, fits: list[tuple[np.ndarray, RidgePath]], strengths: list[float]
    ) -> list[list[list[float]]]:
        """For train and then held-out images, the accuracy and error at each lambda."""
        sides = []
        for images_of in (
            [t for t, _ in fits],
            [np.intersect1d(f.scored, self._pool) for f in self._folds],
        ):
            samples = [self._sample(images, len(fits)) for images in images_of]
            pairs = zip(fits, samples, strict=True)
            scores = np.hstack(
                [path.scores(self._features[at], strengths) for (_, path), at in pairs]
            )
            labels = self._labels[np.concatenate(samples)]
            sides.append(
                [
                    [float(np.mean(s.argmax(axis=1) == labels)), _squared_error(s, labels)]
                    for s in scores
                ]
            )
        return sides

    def _path(self, *left_out: Fold) -> RidgePath:
        """Two folds each serve as the other's inner fold, so they share one solution."""
        if (key := frozenset(fold.name for fold in left_out)) not in self._paths:
            images = reduce(np.intersect1d, (fold.train[1] for fold in left_out), self._pool)
            self._paths[key] = self._solve(images)
        return self._paths[key]

    def _solve(self, images: np.ndarray) -> RidgePath:
        return solve_path(self._features[images], self._labels[images], self._class_sizes)

    def _sample(self, images: np.ndarray, among: int) -> np.ndarray:
        most = max(_FEWEST_CHOOSING, _MOST_SCORES // len(self._class_sizes))
        return spread_sample(images, self._labels, most // among)


@dataclass
class Nested:
    """Each fold's best head, among the sets of features that have been considered.

    Attributes:
        choices, logits: by the fold's name.
    """

    folds: Sequence[Fold]
    choices: dict[str, Choice] = field(default_factory=dict)
    logits: dict[str, np.ndarray] = field(default_factory=dict)

    def consider(self, heads: FoldHeads) -> None:
        """Let each fold take these features, if its own training images show a gain."""
        for fold in self.folds:
            choice, incumbent = heads.choose(fold), self.choices.get(fold.name)
            if incumbent is None or choice.gains_on(incumbent):
                self.choices[fold.name] = choice
                self.logits[fold.name] = heads.logits(choice, fold)

    def out_of_fold(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the scored images, and their logits as the mean over the repeats."""
        images = np.unique(np.concatenate([fold.scored for fold in self.folds]))
        total = np.zeros((len(images), self.logits[self.folds[0].name].shape[1]), np.float32)
        for fold in self.folds:
            total[np.searchsorted(images, fold.scored)] += self.logits[fold.name]
        return images, total / (self.folds[-1].repeat + 1)


def _squared_error(scores: np.ndarray, labels: np.ndarray) -> float:
    return float(brier(scores, labels).mean())
