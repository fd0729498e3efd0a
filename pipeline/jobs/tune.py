"""`tune`: solve a frozen backbone's head, or else search for a recipe and train it."""

from fitgap.jobs.folder import JOURNAL, SEARCH_RESULT, claim_folder, dated, is_finished, unfinished
from fitgap.jobs.preparation import check_finished_job
from fitgap.jobs.saved_run import SavedRun
from fitgap.jobs.saved_settings import as_begun
from fitgap.jobs.solve import solve
from fitgap.jobs.train import show_finished_run
from fitgap.report.run import show_files, show_way_to_review
from fitgap.settings import TuneSettings
from fitgap.settings.presets import is_solvable


def tune(settings: TuneSettings) -> SavedRun:
    """Find and fit the best model, or do whatever is left of that."""
    begun = unfinished(settings, "tune", "result.json")
    with claim_folder(settings, dated("tune"), begun) as folder:
        settings = as_begun(folder, settings)
        has_searched = any((folder / name).exists() for name in (JOURNAL, SEARCH_RESULT))
        if has_searched or not is_solvable(settings):
            from fitgap.jobs.search import search_and_train  # Optuna is slow to import

            return search_and_train(settings, folder)
        if is_finished(folder, "result.json"):
            check_finished_job(settings, folder, [settings], pool_dev=True, has_dev=False)
            return show_finished_run(folder)
        solve(settings, folder)
    show_files(folder)
    run = SavedRun.open(folder)
    show_way_to_review(run.result, settings)
    return run
