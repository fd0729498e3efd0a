"""Trains one recipe on prepared data, and fills its run folder. Importing this loads Keras."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from scipy.special import softmax

from fitgap.data.collection import Collection
from fitgap.data.feed import Batching
from fitgap.data.seen import save_seen
from fitgap.data.splits import Splits
from fitgap.errors import DivergedError
from fitgap.files import replacing, write_json
from fitgap.jobs.folder import CHECKPOINT
from fitgap.jobs.networks import backbone_revisions, prepare_workload
from fitgap.jobs.saved_run import SavedRun
from fitgap.models.architecture import Architecture
from fitgap.models.stock import stock_model
from fitgap.models.values import Weights
from fitgap.progress import progress_bar
from fitgap.report.console import show_fields
from fitgap.report.data import show_caveats
from fitgap.report.predictions import save_pictures
from fitgap.report.run import setup_fields, show_result
from fitgap.report.run_page import write_run_page
from fitgap.scoring import metrics
from fitgap.scoring.calibration import helpful_temperature
from fitgap.scoring.review import review
from fitgap.settings import Recipe, TrainSettings
from fitgap.settings.options import as_typed
from fitgap.training import plan
from fitgap.training.callbacks import Observer
from fitgap.training.checkpoint import Checkpoint
from fitgap.training.device.hardware import detect_hardware
from fitgap.training.device.policy import Policy, policy_for
from fitgap.training.fitting import Fit
from fitgap.training.preview import augmentation_grid
from fitgap.training.result import Epoch, Result
from fitgap.training.tensorboard import TensorBoardLog
from fitgap.training.trainer import Trainer


def run(
    settings: TrainSettings,
    architecture: Architecture,
    collection: Collection,
    splits: Splits,
    folder: Path,
    calibrate: bool,
) -> None:
    """Train, score, report and export. It carries on from any checkpoint, and removes that last."""
    policy = _policy(settings)  # first, since it may refuse
    used, count = np.union1d(splits.unsealed, splits.test), len(splits.train)
    workload = prepare_workload(collection, [settings], splits.unsealed, count, splits.train, used)
    backbones = backbone_revisions([architecture])
    strengths = plan.plan_strengths(settings, architecture, count)
    if (folder / CHECKPOINT).exists():
        show_fields([("Resuming", str(folder))])
    show_fields(setup_fields(settings, architecture, strengths, policy.machine, backbones))
    steps = Batching.even(count, settings.batch_size).steps
    epoch_limit = plan.plan_schedule(settings, steps).longest

    augmented = augmentation_grid(collection.images, splits.train, settings)
    with closing(TensorBoardLog(folder / "tensorboard", architecture.layer_names)) as log:
        started = time.perf_counter()
        with _logging(log, augmented, epoch_limit) as observer:
            checkpoint = Checkpoint(folder / CHECKPOINT, log)
            trainer = Trainer(workload, lambda _: policy, observer=observer, checkpoint=checkpoint)
            try:
                fit = trainer.fit(settings, splits.train, splits.dev, settings.seed)
            except DivergedError:
                (folder / CHECKPOINT).unlink(missing_ok=True)  # it would only diverge again
                raise
        labels, temperature = collection.labels, 1.0
        if calibrate:
            temperature = helpful_temperature(fit.logits(splits.dev), labels[splits.dev])
        _save_model(folder, fit, temperature, settings.test_flips, collection.levels.gain)

        scored = {role: at for role, at in splits.by_role().items() if len(at)}
        logits = {role: fit.logits(at, exact=True) / temperature for role, at in scored.items()}
        scores = {role: metrics.score(logits[role], labels[at]) for role, at in scored.items()}
        probabilities = softmax(logits["dev"], axis=1)
        kernels = architecture.kernels(fit.weights).values()
        result = Result(
            classes=collection.classes,
            train=scores["train"],
            dev=scores["dev"],
            test=scores.get("test"),
            gap=metrics.gap(scores["train"], scores["dev"]),
            per_class={r: metrics.class_scores(s, collection.classes) for r, s in scores.items()},
            best_epoch=fit.best_epoch,
            epochs_run=len(fit.history),
            epoch_limit=epoch_limit,
            seconds=time.perf_counter() - started,
            machine=policy.machine,
            architecture=fit.architecture,
            strengths=fit.strengths,
            zero_weight_share=float(np.hstack([kernel.ravel() == 0 for kernel in kernels]).mean()),
            history=fit.history,
            review=review(collection, splits.dev, probabilities[None]),
            temperature=temperature,
            pixel_range=collection.pixel_range,
            levels=collection.levels,
            backbones=backbones,
        )
        log.add_outcome(_hyperparameters(settings), _outcome(result))
    save_seen(folder, collection, splits)
    write_json(folder / "result.json", result)
    show_result(result, settings)
    show_caveats(folder)
    save_pictures(folder, collection, result.review, augmented)
    write_run_page(folder)
    if policy.backend == "tensorflow" and not (folder / "saved_model").exists():
        from fitgap.jobs.exporting import CHECKED_IMAGES, export_run

        images = collection.model_inputs(splits.dev[:CHECKED_IMAGES])
        export_run(SavedRun.open(folder), images, probabilities[:CHECKED_IMAGES])
    (folder / CHECKPOINT).unlink()


def _policy(settings: TrainSettings) -> Policy:
    policy = policy_for(settings, settings.devices)
    if policy.is_gpu and (count := detect_hardware().count) > settings.devices:
        remedy = f"--devices {count} uses them all, which pays for large batches"
        return replace(policy, unused=f"This run takes {settings.devices} of {count}: {remedy}.")
    return policy


@contextmanager
def _logging(log: TensorBoardLog, augmented: np.ndarray, epoch_limit: int) -> Iterator[Observer]:
    with progress_bar("Epochs", epoch_limit) as advance:

        def observe(epoch: Epoch, weights: Weights) -> None:
            if epoch.number == 1:
                log.add_picture("augmented", augmented)
            log.add_epoch(epoch, weights)
            status = f"train {epoch.train_accuracy:.1%}, dev {epoch.dev_accuracy:.1%}"
            advance(status=status, to=epoch.number)

        yield observe


def _save_model(folder: Path, fit: Fit, temperature: float, test_flips: bool, gain: int) -> None:
    """Dividing the last layer's weights by the temperature divides the logits."""
    last = f"{fit.architecture.layer_names[-1]}/"
    scaled = {
        name: each / temperature for name, each in fit.weights.items() if name.startswith(last)
    }
    model = stock_model(fit.architecture, fit.strengths, fit.weights | scaled, test_flips, gain)
    with replacing(folder / "model.keras") as scratch:
        model.save(scratch)


def _hyperparameters(settings: TrainSettings) -> dict[str, object]:
    values = {field.name: getattr(settings, field.name) for field in fields(Recipe)}
    chosen = plan.plan_optimisation(settings)
    values |= {name: getattr(chosen, name) for name in ("optimizer", "learning_rate", "schedule")}
    values["seed"] = settings.seed
    return {name: as_typed(v) if isinstance(v, tuple) else v for name, v in values.items()}


def _outcome(result: Result) -> dict[str, float]:
    """The test score is left out: the HParams table is for choosing."""
    return {
        "train_accuracy": result.train.accuracy,
        "dev_accuracy": result.dev.accuracy,
        "dev_loss": result.dev.loss,
        "gap": result.gap.accuracy,
    }
