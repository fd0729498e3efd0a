"""Runs the job that some settings are for, from the command line and from Python alike."""

from collections.abc import Collection
from typing import Any

from fitgap import settings as kinds
from fitgap.jobs.model_choice import with_model_settled
from fitgap.settings.checks import Checked
from fitgap.settings.commands import TrainingJob
from fitgap.training.plan import check_recipe


def run_job(settings: Checked, given: Collection[str] | None = None) -> Any:
    """Return the job's result. It is imported only once its options are known to be good.

    Args:
        given: the options that the user set, if the others may follow from the model.
    """
    if isinstance(settings, TrainingJob):
        settings = with_model_settled(settings, vars(settings) if given is None else given)
        check_recipe(settings)
    match settings:
        case kinds.TrainSettings():
            from fitgap.jobs.train import train

            return train(settings)
        case kinds.CompareSettings():
            from fitgap.jobs.compare import compare

            return compare(settings)
        case kinds.TuneSettings():
            from fitgap.jobs.tune import tune

            return tune(settings)
        case kinds.ReviewSettings():
            from fitgap.jobs.review import review

            return review(settings)
        case kinds.ExplainSettings():
            from fitgap.jobs.explain import explain

            return explain(settings)
        case kinds.AuditSettings():
            from fitgap.jobs.audit import audit

            return audit(settings)
        case kinds.PredictSettings():
            from fitgap.jobs.predict import predict

            return predict(settings)
        case kinds.ExportSettings():
            from fitgap.jobs.export import export

            return export(settings)
        case kinds.ServeSettings():
            from fitgap.jobs.serve import serve

            return serve(settings)
        case kinds.VersusSettings():
            from fitgap.jobs.versus import versus

            return versus(settings)
    raise TypeError(f"No job takes {type(settings).__name__}.")
