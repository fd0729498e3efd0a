"""`train`: one run, from the data to a checked export."""

from pathlib import Path

from fitgap.data.collection import Collection
from fitgap.data.splits import Splits
from fitgap.framework import quiet_imports
from fitgap.jobs.earlier import check_run_can_carry_on, with_earlier_fastnet
from fitgap.jobs.folder import CHECKPOINT, claim_folder, dated, is_finished
from fitgap.jobs.networks import checked_architecture, problem_of
from fitgap.jobs.preparation import check_finished_job, prepare_data
from fitgap.jobs.saved_run import SavedRun
from fitgap.jobs.saved_settings import as_begun
from fitgap.models.families import family_of
from fitgap.report.console import say
from fitgap.report.data import show_caveats
from fitgap.report.run import show_files, show_result, show_way_to_the_best
from fitgap.settings import TrainSettings


def train(settings: TrainSettings) -> SavedRun:
    """Train one run, or whatever is left of it, and show its scores."""
    with claim_folder(settings, dated(family_of(settings).name)) as folder:
        settings = as_begun(folder, settings)
        if is_finished(folder, "result.json"):
            check_finished_job(settings, folder, [settings])
            run = show_finished_run(folder)
        else:
            run = finish_run(*prepare_data(settings, folder, [settings]), folder)
    show_way_to_the_best(run.result, settings)
    return run


def finish_run(
    settings: TrainSettings,
    collection: Collection,
    splits: Splits,
    folder: Path,
    calibrate: bool = False,
) -> SavedRun:
    """Do whatever is left of the run in `folder`."""
    if (folder / CHECKPOINT).exists():
        check_run_can_carry_on(folder, settings)
        shape = problem_of(collection).image_shape
        settings = with_earlier_fastnet(folder, settings, shape, len(splits.train))
    # Whatever can be wrong with the input is found before the seconds that Keras takes to load.
    architecture = checked_architecture(settings, collection)
    with quiet_imports():
        from fitgap.jobs.single_run import run
    run(settings, architecture, collection, splits, folder, calibrate)
    show_files(folder)
    return SavedRun.open(folder)


def show_finished_run(folder: Path) -> SavedRun:
    """Show the saved results of a run, and return it."""
    run = SavedRun.open(folder)
    say("This run had finished already. These are its saved results.")
    show_result(run.result, run.settings)
    show_caveats(folder)
    show_files(folder)
    return run
