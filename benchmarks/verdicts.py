"""Are a study's verdicts right? The images that it did not see say what each arm really does.

    python benchmarks/verdicts.py DATA FOLDER

It draws small collections from the pets and CIFAR-10, and runs the default arms on each. Every
training's logits are saved in FOLDER, so after a change to the statistics the same command judges
the studies again, and trains only what they then ask for beyond that.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fitgap.data.collection import Collection, load_collection
from fitgap.jobs.networks import prepare_workload, problem_of
from fitgap.scoring.calibration import calibrated
from fitgap.scoring.intervals import NEGLIGIBLE
from fitgap.scoring.metrics import brier
from fitgap.settings import CompareSettings
from fitgap.study.analysis import score_arms
from fitgap.study.arms import plan_arms
from fitgap.study.design import Design, plan_study
from fitgap.study.findings import Study
from fitgap.study.folds import Fold
from fitgap.study.held_out import ScoredFold
from fitgap.study.outcomes import Outcome, OutcomeStore
from fitgap.study.rounds import carry_out, conduct
from fitgap.study.scheduling import open_pool
from fitgap.study.training import Training
from fitgap.study.workers import Pool
from fitgap.training.result import Machine

SETS, SIZES = ("pets.zip", "cifar10_small.npz"), (200, 500, 1000)
# The networks and budgets are small, so that sixty studies take under an hour.
MLP = {"model": "mlp", "widths": (64,), "learning_rate": 0.003, "size": 16, "budget": 0.3}
# No default arm changes the accuracy of these sets by five points, but these arms can.
LEVERS = (
    "cnn: --model cnn --widths 16,32,64 --augment flip",
    "crushed: --reg l2 --l2-lambda 150",
    "narrow: --widths 3",
)
MODELS = {
    "mlp": MLP,
    "cnn": {"model": "cnn", "widths": (16, 32, 64, 64), "size": 32, "budget": 1.7},
    "default": {"size": 32},
    "levers": {**MLP, "arm": LEVERS},
}
COUNTS = {"mlp": 8, "cnn": 2, "default": 1, "levers": 6}  # of each set and size
LEFT_OVER = 800  # that each training scores. Each fold takes the next so many


class Effect(NamedTuple):
    """What a study said of an arm, and what the arm does on the images left over."""

    verdict: str
    accuracy: float
    brier: float  # as a share of the baseline's

    @property
    def is_found(self) -> bool:
        return self.verdict == ("helps" if self.accuracy > 0 else "hurts")

    @property
    def is_wrong(self) -> bool:
        if self.verdict == "negligible":
            return abs(self.brier) > NEGLIGIBLE
        return self.verdict == ("helps" if self.brier > 0 else "hurts")


@dataclass(frozen=True)
class Trial:
    study: Study
    effects: dict[str, Effect]
    seconds: float

    @property
    def regret(self) -> float:
        """The accuracy that is lost by taking the advised arm, and not the truly best."""
        return (
            max(e.accuracy for e in self.effects.values()) - self.effects[self.study.best].accuracy
        )


@dataclass(frozen=True)
class Drawn:
    """A small collection's study, and the images that have no relative in it."""

    collection: Collection
    design: Design
    rest: np.ndarray
    store: OutcomeStore

    def left_over(self, fold: Fold) -> np.ndarray:
        turn = fold.repeat * self.design.fold_count + fold.number
        return np.roll(self.rest, -turn * LEFT_OVER)[:LEFT_OVER]

    def as_the_study_sees(self, arm: str, fold: Fold, fraction: float) -> Outcome:
        outcome = self.store.load(arm, fold, fraction)
        return replace(outcome, logits=outcome.logits[:, : len(fold.scored)])

    def truth(self, arm: str, scored: ScoredFold) -> tuple[float, float]:
        """Return the accuracy and the Brier score of one training on its left-over images."""
        fold, labels = scored.fold, self.collection.labels[self.left_over(scored.fold)]
        logits = self.store.load(arm, fold, 1).logits[scored.kept, len(fold.scored) :]
        errors = brier(calibrated(logits, logits, labels), labels)
        return np.mean(logits.argmax(axis=1) == labels), errors.mean()


def draw(settings: CompareSettings, collection: Collection, size: int, folder: Path) -> Drawn:
    """Plan a study of so many images."""
    order = np.random.default_rng([size, settings.seed]).permutation(len(collection.labels))
    pool, rest = np.sort(order[:size]), order[size:]
    design = plan_study(settings, plan_arms(settings), collection, pool, problem_of(collection))
    unrelated = rest[~np.isin(collection.groups[rest], collection.groups[pool])]
    return Drawn(collection, design, unrelated, OutcomeStore(folder))


def judge(drawn: Drawn, workers: Callable[[], Pool]) -> Trial:
    """Conduct a study as fitgap does, but with each fold scoring left-over images too."""
    design, store, clock = drawn.design, drawn.store, drawn.store.folder / "seconds"

    def train(trainings: list[Training]) -> None:
        left = [
            replace(t, fold=replace(t.fold, scored=np.r_[t.fold.scored, drawn.left_over(t.fold)]))
            for t in trainings
            if not all(store.has(name, t.fold, 1) for name in t.names)
        ]
        if left:
            pool, began = workers(), time.monotonic()
            carry_out(left, "baseline", pool, store)
            with clock.open("a") as file:
                print(time.monotonic() - began, file=file)

    study = conduct(design, drawn.collection, train, drawn.as_the_study_sees, Machine("", "", ""))
    repeats = {arm.name: arm.repeats for arm in study.arms}
    scored = score_arms(design, drawn.collection.labels, drawn.as_the_study_sees, repeats)
    truths = {
        a.name: np.array([drawn.truth(a.name, f) for f in own[1]]) for a, own in scored.items()
    }
    effects = {}
    for arm in study.arms:
        own, baseline = truths[arm.name], truths["baseline"][: len(truths[arm.name])]
        gain, worsening = (own - baseline).mean(axis=0)
        effects[arm.name] = Effect(arm.verdict, gain, worsening / baseline[:, 1].mean())
    return Trial(study, effects, sum(map(float, clock.read_text().split())))


def judge_all(studies: list[Drawn]) -> list[Trial]:
    """Judge studies of one collection and size, which share their workers."""

    @cache
    def workers() -> Pool:
        first, most = studies[0], max(each.design.train_count for each in studies)
        workload = prepare_workload(first.collection, first.design.recipes, first.design.pool, most)
        return stack.enter_context(open_pool(workload, workers=None, ray=None))

    with ExitStack() as stack:
        return [judge(each, workers) for each in studies]


def report(name: str, trials: list[Trial]) -> None:
    """Print one row of the table."""
    effects = [e for trial in trials for e in trial.effects.values() if e.verdict != "baseline"]

    def found(least: float) -> str:
        large = [effect for effect in effects if abs(effect.accuracy) >= least]
        return f"{sum(effect.is_found for effect in large)} of {len(large)}"

    cells = (
        name,
        len(trials),
        found(0.05),
        found(0.02),
        f"{np.mean([effect.verdict != 'unclear' for effect in effects]):.0%}",
        sum(any(effect.is_wrong for effect in trial.effects.values()) for trial in trials),
        f"{100 * np.mean([trial.regret for trial in trials]):.1f}",
        f"{np.mean([trial.seconds for trial in trials]):.0f}",
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=("mlp", "cnn"))
    parser.add_argument("--count", type=int, help="studies of each model, set and size")
    options = parser.parse_args()
    print("| Model, images | Studies | 5 points | 2 points | Decided | Wrong | Regret | Seconds |")
    for model, size in product(options.models, options.sizes):
        trials, count = [], options.count or COUNTS[model]
        for name in SETS:
            data = str(options.data / name)
            settings = CompareSettings(data=data, augment=("flip", "zoom"), **MODELS[model])
            if model == "mlp":  # its budget is for 500 images, and no less is of any use
                settings = replace(settings, budget=settings.budget * max(1, size / 500))
            collection, stem = load_collection(settings), f"{model}-{name}-{size}"
            trials += judge_all(
                [
                    draw(
                        replace(settings, seed=n), collection, size, options.folder / f"{stem}-{n}"
                    )
                    for n in range(count)
                ]
            )
        report(f"`{model}`, {size:,}", trials)


if __name__ == "__main__":
    main()
