"""Trains one recipe on prepared data, and fills its run folder. Importing this loads Keras."""

import time
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path

import keras
import numpy as np
from scipy.special import softmax

from fitgap.data.collection import Collection
from fitgap.data.seen import save_seen
from fitgap.data.splits import Splits
from fitgap.errors import DivergedError
from fitgap.files import replacing, write_json
from fitgap.framework import quiet_import
from fitgap.jobs.folder import CHECKPOINT
from fitgap.jobs.networks import backbone_revisions, prepare_features
from fitgap.jobs.saved_run import SavedRun
from fitgap.models.architecture import Weights
from fitgap.models.stock import stock_model
from fitgap.progress import progress_bar
from fitgap.report.console import show_fields
from fitgap.report.data import show_caveats
from fitgap.report.review import save_pictures
from fitgap.report.run import setup_fields, show_result
from fitgap.report.run_page import write_run_page
from fitgap.settings import Recipe, TrainSettings
from fitgap.settings.options import as_typed
from fitgap.study.calibration import helpful_temperature
from fitgap.training import metrics, plan
from fitgap.training.checkpoint import Checkpoint
from fitgap.training.device.hardware import detect_hardware, exact_float32
from fitgap.training.device.policy import policy_for
from fitgap.training.preview import augmentation_grid
from fitgap.training.records import Epoch, Result
from fitgap.training.review import review
from fitgap.training.tensorboard import TensorBoardLog
from fitgap.training.trainer import Trained, Trainer

_CHECK_IMAGES = 16


@exact_float32()
def run(
    settings: TrainSettings,
    collection: Collection,
    splits: Splits,
    folder: Path,
    calibrate: bool,
) -> None:
    """Carries on from the folder's checkpoint, if it has one, and removes that last of all."""
    trainer = _trainer(settings, collection, splits)
    architecture, evaluator = trainer.architecture, trainer.evaluator
    if backbone := architecture.backbone:
        revision = backbone_revisions([settings])[backbone.name]
        architecture = replace(architecture, backbone=replace(backbone, revision=revision))
    strengths = plan.plan_strengths(settings, architecture, len(splits.train))
    if (folder / CHECKPOINT).exists():
        show_fields([("Resuming", str(folder))])
    show_fields(setup_fields(settings, architecture, strengths, trainer.policy.machine))
    epoch_limit = plan.plan_schedule(settings, trainer.batching.steps).longest

    augmented = augmentation_grid(collection.images, splits.train, settings)
    with closing(TensorBoardLog(folder / "tensorboard", architecture.layer_names)) as log:
        started = time.perf_counter()
        trained = _fit(trainer, settings, splits, log, augmented, folder / CHECKPOINT, epoch_limit)
        dev_labels = collection.labels[splits.dev]
        temperature = (
            helpful_temperature(evaluator.logits(splits.dev), dev_labels) if calibrate else 1
        )
        weights = _cooled(trained.weights, architecture.layer_names[-1], temperature)
        with replacing(folder / "model.keras") as scratch:
            gain = collection.levels.gain
            stock_model(architecture, strengths, weights, settings.test_flips, gain).save(scratch)

        evaluator.score_with(weights, exactly=True)
        scored = {role: at for role, at in splits.by_role().items() if len(at)}
        logits = {role: evaluator.logits(at) for role, at in scored.items()}
        scores = {r: metrics.score(logits[r], collection.labels[at]) for r, at in scored.items()}
        probabilities = softmax(logits["dev"], axis=1)
        zeros = np.hstack(
            [kernel.ravel() == 0 for kernel in architecture.kernels(weights).values()]
        )
        result = Result(
            classes=collection.classes,
            train=scores["train"],
            dev=scores["dev"],
            test=scores.get("test"),
            gap=metrics.gap(scores["train"], scores["dev"]),
            per_class={r: metrics.class_scores(s, collection.classes) for r, s in scores.items()},
            best_epoch=trained.best_epoch,
            epochs_run=len(trained.history),
            epoch_limit=epoch_limit,
            seconds=time.perf_counter() - started,
            machine=trainer.policy.machine,
            architecture=architecture,
            strengths=trained.strengths,
            zero_weight_share=float(zeros.mean()),
            history=trained.history,
            review=review(collection, splits.dev, probabilities[None]),
            temperature=float(temperature),
            pixel_range=collection.pixel_range,
            levels=collection.levels,
        )
        log.add_outcome(_hyperparameters(settings), _outcome(result))
    save_seen(folder, collection, splits)
    write_json(folder / "result.json", result)
    show_result(result, settings)
    show_caveats(folder)
    save_pictures(folder, collection, result.review, augmented)
    write_run_page(folder)
    if keras.backend.backend() == "tensorflow" and not (folder / "saved_model").exists():
        images = collection.model_inputs(splits.dev[:_CHECK_IMAGES])
        answers = probabilities[:_CHECK_IMAGES]
        quiet_import("fitgap.jobs.exporting").export_run(SavedRun(folder, result), images, answers)
    (folder / CHECKPOINT).unlink()


def _trainer(settings: TrainSettings, collection: Collection, splits: Splits) -> Trainer:
    policy = policy_for(settings, settings.devices)  # first, since it may refuse
    if policy.is_gpu and (count := detect_hardware().count) > settings.devices:
        remedy = f"--devices {count} uses them all, which pays for large batches"
        policy = replace(policy, unused=f"This run takes {settings.devices} of {count}: {remedy}.")
    used = np.union1d(splits.unsealed, splits.test)
    features = prepare_features(collection, [settings], splits.train, used, len(splits.unsealed))
    inputs, classes = features.get(settings.backbone_name, collection.images), collection.classes
    return Trainer(
        inputs,
        collection.labels,
        len(classes),
        [settings],
        len(splits.train),
        policy,
        pixel_range=collection.pixel_range,
    )


def _cooled(weights: Weights, output_layer: str, temperature: float) -> Weights:
    """Weights whose logits are divided by `temperature`."""
    last = (name for name in weights if name.startswith(f"{output_layer}/"))
    return weights | {name: weights[name] / temperature for name in last}


def _fit(
    trainer: Trainer,
    settings: TrainSettings,
    splits: Splits,
    log: TensorBoardLog,
    augmented: np.ndarray,
    checkpoint_file: Path,
    epoch_limit: int,
) -> Trained:
    with progress_bar("Epochs", epoch_limit) as advance:

        def observe(epoch: Epoch, weights: Weights) -> None:
            if epoch.number == 1:
                log.add_picture("augmented", augmented)
            log.add_epoch(epoch, weights)
            status = f"train {epoch.train_accuracy:.1%}, dev {epoch.dev_accuracy:.1%}"
            advance(status=status, to=epoch.number)

        checkpoint = Checkpoint(checkpoint_file, log)
        try:
            return trainer.run(
                settings, splits.train, splits.dev, settings.seed, [observe], checkpoint=checkpoint
            )
        except DivergedError:
            checkpoint_file.unlink(missing_ok=True)  # it would only diverge again
            raise


def _hyperparameters(settings: TrainSettings) -> dict[str, object]:
    values = {field.name: getattr(settings, field.name) for field in fields(Recipe)}
    values |= {name: settings.chosen(name) for name in ("optimizer", "learning_rate", "schedule")}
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
