"""`train`: one run, from the data to a checked export."""

from pathlib import Path

from fitgap.data.collection import Collection
from fitgap.data.splits import Splits
from fitgap.framework import quiet_import
from fitgap.jobs.folder import claim_folder, dated, is_finished
from fitgap.jobs.preparation import prepare_data
from fitgap.jobs.saved_run import SavedRun
from fitgap.report.console import say
from fitgap.report.run import show_files, show_result
from fitgap.settings import TrainSettings
from fitgap.training.plan import plan_architecture


def train(settings: TrainSettings) -> SavedRun:
    with claim_folder(settings, dated(settings.model_name)) as folder:
        return finish_run(settings, *prepare_data(settings, folder), folder)


def finish_run(
    settings: TrainSettings,
    collection: Collection,
    splits: Splits,
    folder: Path,
    calibrate: bool = False,
) -> SavedRun:
    """Do whatever is left of the run in `folder`, which may be all of it or nothing."""
    # Whatever can be wrong with the input is found before the seconds that Keras takes to load.
    plan_architecture(settings, collection.images.shape, len(collection.classes))
    if is_finished(folder, "result.json"):
        say("This run had finished already.")
        show_result(SavedRun.open(folder).result, settings)
    else:
        quiet_import("fitgap.jobs.single_run").run(settings, collection, splits, folder, calibrate)
    show_files(folder)
    return SavedRun.open(folder)
