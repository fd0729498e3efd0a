"""`explain`: what the regularisers did to a run's weights, or why it gave some answers."""

from collections.abc import Sequence

from fitgap.data.sources.loose import Loose
from fitgap.explain.explanation import Explanation
from fitgap.explain.reasons import Reasons
from fitgap.files import write_json
from fitgap.framework import quiet_imports
from fitgap.jobs.explain_answers import explain_answers
from fitgap.jobs.folder import NETWORK, claim_folder
from fitgap.jobs.saved_run import SavedRun
from fitgap.report.console import say
from fitgap.report.explanation import show_explanation
from fitgap.report.explanation_page import save_explanation_pictures, write_explanation_page
from fitgap.settings import ExplainSettings


def explain(settings: ExplainSettings, images: Sequence[Loose] = ()) -> Explanation | Reasons:
    """Measure a run, and write and show what was found. Any `images` replace the settings'."""
    run = SavedRun.open(settings.run)
    if settings.images and settings.sample_size is None:
        return explain_answers(run, images or [*map(str, settings.images)], settings)
    other = SavedRun.open(settings.other) if settings.other else None
    with claim_folder(settings, run.folder / "explain") as folder:
        collection, splits = run.load_data(settings.data)
        with quiet_imports():
            from fitgap.explain.measuring import Subject, measure
            from fitgap.training.device.hardware import detect_hardware
        if idle := detect_hardware().unused:
            say(idle, style="yellow")

        def subject(each: SavedRun) -> Subject:
            is_alike = (each.framing, each.result.levels) == (run.framing, run.result.levels)
            data = (collection, splits) if is_alike else each.load_data()
            architecture = each.result.architecture.as_explained(each.folder / NETWORK)
            return Subject(str(each.folder), each.load_model(), architecture, *data)

        subjects = [subject(each) for each in (run, other) if each]
        is_solved = run.result.out_of_fold is not None
        explanation, kernels = measure(
            subjects, run.result.strengths, settings.sample_size, is_solved
        )
        save_explanation_pictures(folder, explanation, collection, kernels)
        write_json(folder / "explain.json", explanation)
        write_explanation_page(folder)
    show_explanation(explanation, folder)
    return explanation
