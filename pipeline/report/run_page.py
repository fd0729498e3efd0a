"""A run's report.html, figures and CSV tables, drawn from the files in its folder."""

from pathlib import Path

from fitgap.data.audit import Audit
from fitgap.explain.reasons import Reasons
from fitgap.files import read_json, write_csv
from fitgap.report.diagnosis import diagnose
from fitgap.report.figures import BLUE, GREY, ORANGE, coverage_figure, curve_figure, interval_figure
from fitgap.report.page import write_page
from fitgap.report.predictions import save_records, save_review
from fitgap.report.run import (
    CORRECTIONS_FLATTER,
    class_table,
    describe_stop,
    headline,
    score_table,
    scores_with_intervals,
    setup_fields,
)
from fitgap.report.solution import attempt_table, describe_solution, save_solution
from fitgap.report.summary import coverage_table, summary_fields
from fitgap.report.tuning import candidate_table, describe_search
from fitgap.scoring.metrics import ClassScore
from fitgap.scoring.review import PICTURES, Coverage
from fitgap.settings import TrainSettings
from fitgap.study.tuning.selection import Tuning
from fitgap.study.tuning.solution import Solution
from fitgap.training.result import Epoch, read_result


def write_run_page(folder: Path) -> None:
    """Write a run's page, figures and tables."""
    settings = read_json(folder / "settings.json", TrainSettings)
    result = read_result(folder, settings)
    scores = scores_with_intervals(result)
    write_csv(
        folder / "scores.csv",
        ("split", "count", "accuracy", "low", "high", "balanced_accuracy", "loss"),
        [
            (name, s.count, s.accuracy, *ends, s.balanced_accuracy, s.loss)
            for name, s, ends in scores
        ],
    )
    save_records(folder / "classes.csv", ClassScore, result.per_class["dev"])
    colours = {"train": BLUE, result.dev_name: ORANGE}
    bars = [
        (name, 100 * s.accuracy, (100 * low, 100 * high), colours.get(name, GREY))
        for name, s, (low, high) in scores
    ]
    figures = {
        "gap": interval_figure("Accuracy, with 95% intervals", "%", bars),
        **save_review(folder, result.review, result.classes),
    }
    if coverage := result.review.coverage:
        save_records(folder / "coverage.csv", Coverage, coverage)
        figures["coverage"] = coverage_figure(coverage)
    reasons = read_json(why, Reasons) if (why := folder / Reasons.FILE).exists() else None
    solution = read_json(folder / Solution.FILE, Solution) if result.out_of_fold else None
    if solution:
        figures |= save_solution(folder, solution)
    else:
        save_records(folder / "history.csv", Epoch, result.history)
        for measure, title in (("accuracy", "Accuracy"), ("loss", "Loss, without the penalty")):
            figures[measure] = curve_figure(title, result.history, measure, result.best_epoch)
    tuning = read_json(tuned, Tuning) if (tuned := folder / "tune.json").exists() else None
    if tuning:
        _save_candidates(folder / "candidates.csv", tuning)
    write_page(
        folder,
        "run.html",
        figures,
        result=result,
        headline=headline(result),
        summary=summary_fields(result, settings),
        coverage=coverage_table(result.review),
        reasons=reasons,
        corrections=result.uncorrected and CORRECTIONS_FLATTER,
        solution=solution and (describe_solution(solution), attempt_table(solution)),
        audit=read_json(folder / "audit.json", Audit),
        findings=diagnose(result, settings),
        stop=describe_stop(result, settings),
        scores=score_table(result),
        classes=class_table(result),
        setup=setup_fields(
            settings, result.architecture, result.strengths, result.machine, result.backbones
        ),
        mistakes=result.review.mistakes[:PICTURES],
        augmented=bool(settings.augment),
        search=tuning
        and (describe_search(tuning, result.test is not None), candidate_table(tuning)),
    )


def _save_candidates(file: Path, tuning: Tuning) -> None:
    write_csv(
        file,
        ("number", "state", "folds", "search_brier", *tuning.chosen.values),
        [
            (c.number, c.state, c.folds, c.brier, *map(c.values.get, tuning.chosen.values))
            for c in tuning.candidates
        ],
    )
