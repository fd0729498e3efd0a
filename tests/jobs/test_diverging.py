import pytest

import fitgap
from fitgap.errors import DivergedError
from fitgap.study.training import Training
from support import tinted

pytestmark = pytest.mark.usefixtures("blank_charts", "no_saved_model")

DATA = tinted(40, tint=60)
STUDY = {"model": "mlp", "widths": 16, "epochs": 2, "folds": 2, "repeats": 1, "workers": 1}
WILD = "wild: --learning-rate 1e30"


def test_a_diverging_arm_is_named_and_the_others_are_as_without_it(tmp_path, capsys):
    options = {**STUDY, "arms": "l2", "learning_curve": 0.5}
    study = fitgap.compare(DATA, **options, arm=WILD, out=tmp_path / "with")
    for text in (capsys.readouterr().out, (tmp_path / "with" / "report.html").read_text()):
        assert "diverged" in text and "NaN or infinite with " in text and "wild" in text
    assert study.diverged == ["wild"]
    assert study.arms == fitgap.compare(DATA, **options, out=tmp_path / "without").arms


def test_if_the_baseline_diverges_the_next_arm_is_the_reference(tmp_path, monkeypatch):
    run = Training.run

    def but_the_baseline(training, *given):
        return None if "baseline" in training.names else run(training, *given)

    monkeypatch.setattr(Training, "run", but_the_baseline)
    study = fitgap.compare(DATA, **STUDY, arms="l2,dropout", out=tmp_path)
    assert [(arm.name, arm.change is None) for arm in study.arms] == [
        ("l2", True),
        ("dropout", False),
    ]


def test_a_study_with_one_arm_left_or_none(tmp_path, capsys):
    fitgap.compare(DATA, **STUDY, arm=WILD, out=tmp_path / "one")
    assert 'Every arm but "baseline" diverged' in capsys.readouterr().out
    with pytest.raises(DivergedError, match="in every arm"):
        fitgap.compare(DATA, **STUDY, arms="l2", learning_rate=1e30, out=tmp_path / "none")
