"""Scores a fitted network, and fills its run folder. Importing this loads Keras."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import keras
import numpy as np
from scipy.special import softmax

from fitgap.data.collection import Collection
from fitgap.data.feed import Batching
from fitgap.data.seen import save_seen
from fitgap.data.splits import Splits
from fitgap.files import replacing, write_json
from fitgap.jobs.describing import learn_run_familiarity
from fitgap.jobs.networks import backbone_revisions
from fitgap.jobs.saved_run import SavedRun
from fitgap.jobs.why import explain_mistakes
from fitgap.models.stock import stock_model
from fitgap.report.data import show_caveats
from fitgap.report.predictions import save_pictures
from fitgap.report.run import show_result
from fitgap.report.run_page import write_run_page
from fitgap.scoring import metrics
from fitgap.scoring.review import review
from fitgap.settings import Recipe, TrainSettings
from fitgap.settings.options import as_typed
from fitgap.training import plan
from fitgap.training.fitting import Fit
from fitgap.training.result import Result
from fitgap.training.tensorboard import TensorBoardLog


@dataclass(frozen=True)
class Outputs:
    """Where one run's results go, and the data that they are of."""

    folder: Path
    settings: TrainSettings
    collection: Collection
    splits: Splits

    def save_model(self, fit: Fit) -> keras.Model:
        """Write model.keras, and return that model."""
        test_flips, gain = self.settings.test_flips, self.collection.levels.gain
        model = stock_model(fit.architecture, fit.strengths, fit.weights, test_flips, gain)
        with replacing(self.folder / "model.keras") as scratch:
            model.save(scratch)
        return model

    def score(self, fit: Fit, dev: np.ndarray, dev_logits: np.ndarray, **details: Any) -> Result:
        """Return the result, with `details` among its fields.

        Args:
            dev: the images that stand for dev, with any that corrections dropped.
        """
        collection, train, test = (
            self.collection,
            self.splits.train,
            self.splits.with_dropped("test"),
        )
        held_out = {"dev": (dev, dev_logits)}
        if len(test):
            held_out["test"] = test, fit.logits(test, exact=True)
        scores = {"train": metrics.score(fit.logits(train, exact=True), collection.labels[train])}
        uncorrected = {}
        for role, (images, logits) in held_out.items():
            if (is_kept := collection.is_kept[images]).any():
                scores[role] = metrics.score(logits[is_kept], collection.labels[images[is_kept]])
            if collection.corrected:
                uncorrected[role] = metrics.score(logits, collection.original_labels[images])
        is_kept = collection.is_kept[dev]
        kernels = fit.architecture.kernels(fit.weights).values()
        return Result(
            classes=collection.classes,
            train=scores["train"],
            dev=scores["dev"],
            test=scores.get("test"),
            gap=metrics.gap(scores["train"], scores["dev"]),
            per_class={r: metrics.class_scores(s, collection.classes) for r, s in scores.items()},
            best_epoch=fit.best_epoch,
            epochs_run=len(fit.history),
            architecture=fit.architecture,
            strengths=fit.strengths,
            zero_weight_share=float(np.hstack([kernel.ravel() == 0 for kernel in kernels]).mean()),
            history=fit.history,
            review=review(collection, dev[is_kept], softmax(dev_logits[is_kept], axis=1)[None]),
            pixel_range=collection.pixel_range,
            levels=collection.levels,
            backbones=backbone_revisions([fit.architecture]),
            uncorrected=uncorrected,
            **details,
        )

    def log_outcome(self, log: TensorBoardLog, result: Result) -> None:
        """Fill in the HParams table. The test score is left out, as that table is for choosing."""
        settings = self.settings
        values = {field.name: getattr(settings, field.name) for field in fields(Recipe)}
        steps = Batching.even(result.train.count, settings.batch_size).steps
        chosen = plan.plan_optimisation(settings, result.epoch_limit * steps)
        values |= {n: getattr(chosen, n) for n in ("optimizer", "learning_rate", "schedule")}
        values["seed"] = settings.seed
        log.add_outcome(
            {name: as_typed(v) if isinstance(v, tuple) else v for name, v in values.items()},
            {
                "train_accuracy": result.train.accuracy,
                "dev_accuracy": result.dev.accuracy,
                "dev_loss": result.dev.loss,
                "gap": result.gap.accuracy,
            },
        )

    def publish(
        self, fit: Fit, model: keras.Model, result: Result, augmented: np.ndarray | None = None
    ) -> None:
        """Save and show the result, draw the report, and export the model."""
        folder, collection, splits = self.folder, self.collection, self.splits
        save_seen(folder, collection, splits)
        familiarity = learn_run_familiarity(
            model, fit.architecture, self.settings, collection, splits
        )
        familiarity.save(folder)
        write_json(folder / "result.json", result)
        show_result(result, self.settings)
        show_caveats(folder)
        run = SavedRun.open(folder)
        save_pictures(folder, collection, result.review, augmented)
        explain_mistakes(run, model, collection, splits)
        write_run_page(folder)
        if keras.backend.backend() == "tensorflow" and not (folder / "saved_model").exists():
            from fitgap.jobs.exporting import checked_count, export_run

            exact = np.setdiff1d(splits.unsealed, [*collection.in_int8.values()])
            checked = exact[: checked_count(fit.architecture)]
            probabilities = softmax(fit.logits(checked, exact=True), axis=1)
            images = collection.model_inputs(checked)
            export_run(run, run.load_model(), familiarity, images, probabilities)
