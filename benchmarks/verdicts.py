"""Are a study's verdicts right? The images that it did not see say what each arm really does.

    python benchmarks/verdicts.py DATA FOLDER

It draws small collections from the pets and CIFAR-10, and runs a default study on each. Every
training's logits are saved in FOLDER, so after a change to the statistics the same command judges
the studies again without training them.
"""

import argparse
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from fitgap.data.collection import Collection, load_collection
from fitgap.jobs.networks import prepare_workload, without_idle_dropout
from fitgap.scoring.calibration import calibrated
from fitgap.scoring.metrics import brier
from fitgap.settings import CompareSettings
from fitgap.study.analysis import analyse
from fitgap.study.arms import Arm, plan_arms
from fitgap.study.design import Design, Fold, plan_study
from fitgap.study.findings import Study
from fitgap.study.outcomes import Outcome, OutcomeStore
from fitgap.study.scheduling import open_pool, run_tasks
from fitgap.training.result import Machine

SETS, SIZES, LEFT_OVER = ("pets.zip", "cifar10_small.npz"), (200, 500, 1000), 2000
MODELS = {
    "mlp": {"model": "mlp", "widths": (64,), "learning_rate": 0.001, "size": 16},
    "cnn": {"model": "cnn", "size": 32},
}


@dataclass(frozen=True)
class Trial:
    """A study, with each arm's accuracy and Brier score on the images left over."""

    study: Study
    accuracy: np.ndarray
    brier: np.ndarray
    seconds: float

    def changes(self) -> Iterator[tuple[str, float, float]]:
        """Yield each verdict, with the true change in accuracy and the relative one in Brier."""
        for at, arm in enumerate(self.study.arms[1:], 1):
            gain, worsening = (
                self.accuracy[at] - self.accuracy[0],
                self.brier[at] / self.brier[0] - 1,
            )
            yield arm.verdict, gain, worsening

    @property
    def has_wrong_verdict(self) -> bool:
        return any(
            {"helps": change >= 0, "hurts": change <= 0, "negligible": abs(change) > 0.05}.get(said)
            for said, _, change in self.changes()
        )

    @property
    def regret(self) -> float:
        """The accuracy that is lost by taking the advised arm, and not the truly best."""
        return self.accuracy.max() - self.accuracy[self.study.arms.index(self.study.best_arm)]


def draw(
    settings: CompareSettings, collection: Collection, size: int, seed: int
) -> tuple[Design, np.ndarray]:
    """Return the plan of a study of so many images, and some that have no relative among them."""
    order = np.random.default_rng([size, seed]).permutation(len(collection.labels))
    pool, rest = np.sort(order[:size]), order[size:]
    left_over = rest[~np.isin(collection.groups[rest], collection.groups[pool])][:LEFT_OVER]
    arms = plan_arms(without_idle_dropout(settings, collection))
    return plan_study(replace(settings, seed=seed), arms, collection, pool), left_over


def train(collection: Collection, studies: dict[Path, tuple[Design, np.ndarray]]) -> None:
    """Run the studies that are not saved yet. Each fold scores the left-over images too."""
    studies = {
        folder: each for folder, each in studies.items() if not (folder / "seconds").exists()
    }
    if not studies:
        return
    designs = [design for design, _ in studies.values()]
    most = max(design.train_count for design in designs)
    workload = prepare_workload(collection, designs[0].recipes, designs[0].pool, most)
    with open_pool(workload, workers=None, ray=None) as pool:
        for folder, (design, left_over) in studies.items():
            folds = [replace(f, scored=np.concatenate([f.scored, left_over])) for f in design.folds]
            waiting, began = deque(replace(design, folds=folds).tasks()), time.monotonic()
            for task, outcomes in run_tasks(lambda w=waiting: w.popleft() if w else None, pool):
                for arm, outcome in zip(task.arms, outcomes, strict=True):
                    OutcomeStore(folder).save(arm, task.fold, task.fraction, outcome)
            (folder / "seconds").write_text(str(time.monotonic() - began))


def judge(collection: Collection, folder: Path, design: Design, left_over: np.ndarray) -> Trial:
    """Analyse a saved study as fitgap would, and score its arms on the left-over images."""
    store, labels = OutcomeStore(folder), collection.labels[left_over]

    def as_the_study_saw_it(arm: Arm, fold: Fold, fraction: float) -> Outcome:
        outcome = store.load(arm, fold, fraction)
        return replace(outcome, scored_logits=outcome.scored_logits[: len(fold.scored)])

    def truth(arm: Arm, fold: Fold) -> tuple[float, float]:
        logits = store.load(arm, fold, 1).scored_logits[len(fold.scored) :]
        probabilities = calibrated(logits, logits[:500], labels[:500])
        return np.mean(logits.argmax(axis=1) == labels), brier(probabilities, labels).mean()

    study = analyse(design, collection, as_the_study_saw_it, Machine("", "", ""))
    accuracy, score = np.mean([[truth(a, f) for a in design.arms] for f in design.folds], axis=0).T
    return Trial(study, accuracy, score, float((folder / "seconds").read_text()))


def report(name: str, trials: list[Trial]) -> None:
    """Print one row of the table."""
    changes = [change for trial in trials for change in trial.changes()]

    def found(least: float) -> str:
        right = [
            said == ("helps" if gain > 0 else "hurts")
            for said, gain, _ in changes
            if abs(gain) >= least
        ]
        return f"{sum(right)} of {len(right)}"

    cells = (
        name,
        len(trials),
        found(0.05),
        found(0.02),
        f"{np.mean([said != 'unclear' for said, *_ in changes]):.0%}",
        sum(trial.has_wrong_verdict for trial in trials),
        f"{100 * np.mean([trial.regret for trial in trials]):.1f}",
        f"{np.mean([trial.seconds for trial in trials]):.0f}",
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--mlp", type=int, default=8, help="studies of each set and size")
    parser.add_argument("--cnn", type=int, default=2, help="likewise")
    options = parser.parse_args()
    print("| Model, images | Studies | 5 points | 2 points | Decided | Wrong | Regret | Seconds |")
    for model, size in product(MODELS, options.sizes):
        trials = []
        for name in SETS if getattr(options, model) else ():
            data = str(options.data / name)
            settings = CompareSettings(data=data, augment=("flip", "zoom"), **MODELS[model])
            collection = load_collection(settings)
            studies = {
                options.folder / f"{model}-{name}-{size}-{seed}": draw(
                    settings, collection, size, seed
                )
                for seed in range(getattr(options, model))
            }
            train(collection, studies)
            trials += [judge(collection, folder, *study) for folder, study in studies.items()]
        if trials:
            report(f"`{model}`, {size:,}", trials)


if __name__ == "__main__":
    main()
