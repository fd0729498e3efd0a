"""`train`: one run, from the data to a checked export."""

from fitgap.framework import quiet_import
from fitgap.jobs.folder import claim_folder, dated
from fitgap.jobs.preparation import prepare_data
from fitgap.report.run import show_files
from fitgap.settings import TrainSettings
from fitgap.training.plan import plan_architecture
from fitgap.training.records import Result


def train(settings: TrainSettings) -> Result:
    with claim_folder(settings, dated(settings.model)) as folder:
        collection, splits = prepare_data(settings, folder)
        # Whatever can be wrong with the input is found before the seconds that Keras takes to load.
        plan_architecture(settings, collection.images.shape, len(collection.classes))
        result = quiet_import("fitgap.jobs.single_run").run(settings, collection, splits, folder)
    show_files(folder)
    return result
