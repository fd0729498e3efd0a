"""Trains one recipe on prepared data, and fills its run folder. Importing this loads Keras."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from fitgap.data.collection import Collection
from fitgap.data.feed import Batching
from fitgap.data.splits import ROLES, Splits
from fitgap.errors import DivergedError
from fitgap.jobs.folder import CHECKPOINT
from fitgap.jobs.networks import backbone_revisions, prepare_workload
from fitgap.jobs.run_outputs import Outputs
from fitgap.models.architecture import Architecture
from fitgap.models.values import Weights
from fitgap.progress import progress_bar
from fitgap.report.console import show_fields
from fitgap.report.run import setup_fields
from fitgap.scoring.calibration import helpful_temperature
from fitgap.settings import TrainSettings
from fitgap.training import plan
from fitgap.training.background import Background
from fitgap.training.callbacks import Observer
from fitgap.training.checkpoint import Checkpoint
from fitgap.training.device.hardware import detect_hardware
from fitgap.training.device.policy import Policy, policy_for
from fitgap.training.preview import augmentation_grid
from fitgap.training.result import Epoch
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
    used, count = splits.with_dropped(*ROLES), len(splits.train)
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
        try:
            with _recording(folder, log, augmented, epoch_limit) as (observer, checkpoint):
                trainer = Trainer(
                    workload, lambda _: policy, observer=observer, checkpoint=checkpoint
                )
                fit = trainer.fit(settings, splits.train, splits.dev, settings.seed)
        except DivergedError:
            (folder / CHECKPOINT).unlink(missing_ok=True)  # it would only diverge again
            raise
        temperature = 1.0
        if calibrate:
            temperature = helpful_temperature(fit.logits(splits.dev), collection.labels[splits.dev])
            fit = fit.calibrated(temperature)
        outputs, dev = Outputs(folder, settings, collection, splits), splits.with_dropped("dev")
        model = outputs.save_model(fit)
        result = outputs.score(
            fit,
            dev,
            fit.logits(dev, exact=True),
            epoch_limit=epoch_limit,
            seconds=time.perf_counter() - started,
            machine=policy.machine,
            temperature=temperature,
        )
        outputs.log_outcome(log, result)
    outputs.publish(fit, model, result, augmented)
    (folder / CHECKPOINT).unlink()


def _policy(settings: TrainSettings) -> Policy:
    policy = policy_for(settings, settings.devices)
    if policy.is_gpu and (count := detect_hardware().count) > settings.devices:
        remedy = f"--devices {count} uses them all, which pays for large batches"
        return replace(policy, unused=f"This run takes {settings.devices} of {count}: {remedy}.")
    return policy


@contextmanager
def _recording(
    folder: Path, log: TensorBoardLog, augmented: np.ndarray, epoch_limit: int
) -> Iterator[tuple[Observer, Checkpoint]]:
    with progress_bar("Epochs", epoch_limit) as advance, Background() as background:

        def observe(epoch: Epoch, weights: Weights, norms: list[float]) -> None:
            if epoch.number == 1:
                log.add_picture("augmented", augmented)
            background.do(log.add_epoch, epoch, weights, norms)
            status = f"train {epoch.train_accuracy:.1%}, dev {epoch.dev_accuracy:.1%}"
            advance(status=status, to=epoch.number)

        yield observe, Checkpoint(folder / CHECKPOINT, log, background)
