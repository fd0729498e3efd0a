"""`explain`: what the regularisers did to a run's weights."""

from fitgap.files import write_json
from fitgap.framework import quiet_import
from fitgap.jobs.folder import claim_folder
from fitgap.jobs.saved_run import SavedRun
from fitgap.report.console import say
from fitgap.report.explanation import show_explanation
from fitgap.report.explanation_page import save_explanation_pictures, write_explanation_page
from fitgap.settings import ExplainSettings
from fitgap.study.explaining.explanation import Explanation


def explain(settings: ExplainSettings) -> Explanation:
    run = SavedRun.open(settings.run)
    other = SavedRun.open(settings.other) if settings.other else None
    with claim_folder(settings, run.folder / "explain") as folder:
        collection, splits = run.load_data(settings.data)
        measurements = quiet_import("fitgap.jobs.measurements")
        if idle := quiet_import("fitgap.training.device.hardware").detect_hardware().unused:
            say(idle, style="yellow")
        explanation, kernels = measurements.measure(run, other, collection, splits, settings.images)
        save_explanation_pictures(folder, explanation, collection, kernels)
        write_json(folder / "explain.json", explanation)
        write_explanation_page(folder)
    show_explanation(explanation, folder)
    return explanation
