"""Conducts a study: every arm at first, then more of the undecided while the budget lasts.

Each choice follows from saved outcomes alone, so an interrupted study retraces its own steps.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from fitgap.data.collection import Collection
from fitgap.scoring.intervals import (
    ERROR_RATE,
    ERROR_RATE_AT_END,
    ERROR_RATE_TO_STOP,
    reach_for_a_verdict,
)
from fitgap.study.analysis import Load, analyse
from fitgap.study.arms import Arm
from fitgap.study.design import Design
from fitgap.study.findings import Study
from fitgap.study.outcomes import OutcomeStore
from fitgap.study.scheduling import run_tasks
from fitgap.study.training import Training
from fitgap.study.workers import Pool
from fitgap.training.result import Machine


def conduct(
    design: Design,
    collection: Collection,
    train: Callable[[list[Training]], None],
    load: Load,
    machine: Machine,
) -> Study:
    """Return the findings. `train` carries out some trainings, whose outcomes `load` then gives."""
    epoch_work = cache(design.epoch_work)

    def work(arms: list[Arm], repeats: range) -> float:
        return sum(
            outcome.epochs_spent * epoch_work(each.recipe)
            for each in design.trainings(arms, repeats)
            if (outcome := load(each.names[0], each.fold, each.fraction))
        )

    def findings(error_rate: float) -> Study:
        return replace(analyse(design, collection, load, done, machine, error_rate), work=spent)

    arms, repeats = design.arms, range(design.fewest_repeats)
    done, spent = dict[str, int](), 0.0
    while len(arms) > 1:
        train(design.trainings(arms, repeats))
        spent += work(arms, repeats)
        done |= {arm.name: repeats.stop for arm in arms}
        if not design.budget or repeats.stop == design.most_repeats:
            break
        so_far, running = findings(ERROR_RATE_TO_STOP), {arm.name: arm for arm in arms}
        if design.arms[0].name in so_far.diverged:  # so no strength can be found against it
            break
        if so_far.arms[0].accuracy == 1:  # so nothing is left to improve
            break
        arms, latest = [design.arms[0]], repeats[-1:]
        for name in _undecided(so_far):
            if name in running and spent + work([*arms, running[name]], latest) <= design.budget:
                arms.append(running[name])
        repeats = range(repeats.stop, repeats.stop + 1)
    return findings(ERROR_RATE_AT_END if design.budget else ERROR_RATE)


def _undecided(study: Study) -> list[str]:
    """The unclear arms, from the nearest to a verdict. Then the negligible that lean one way."""
    ranks = {}
    for arm in study.arms:
        if arm.change is None or arm.verdict in ("helps", "hurts"):
            continue
        change, is_negligible = arm.change.brier, arm.verdict == "negligible"
        if not is_negligible or abs(change.value) > change.reach / 2:
            distance = change.reach / reach_for_a_verdict(change, study.arms[0].brier)
            ranks[arm.name] = is_negligible, distance
    return sorted(ranks, key=ranks.__getitem__)


def carry_out(
    trainings: list[Training],
    baseline: str,
    pool: Pool,
    store: OutcomeStore,
    finished: Callable[[], None] = lambda: None,
) -> None:
    """Run and save some trainings. Those that need it wait for their fold's `baseline`."""
    waiting = [*trainings]

    def take() -> Training | None:
        for index, each in enumerate(waiting):
            if baseline in each.names or not (each.searched or each.open_ended):
                return waiting.pop(index)
            if store.has(baseline, each.fold, each.fraction):
                outcome = store.load(baseline, each.fold, each.fraction)
                losses = tuple(epoch.train_loss for epoch in outcome.history) if outcome else ()
                return replace(waiting.pop(index), baseline=losses)
        return None

    for training, outcome in run_tasks(take, pool):
        for name in training.names:
            store.save(name, training.fold, training.fraction, outcome)
        finished()
