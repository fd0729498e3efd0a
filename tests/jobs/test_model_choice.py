import shlex
import sys

import pytest

import fitgap
from fitgap.jobs import dispatch
from fitgap.models import hub
from fitgap.scripts import command_line
from fitgap.settings import CompareSettings, TrainSettings, TuneSettings
from fitgap.settings.options import as_options
from fitgap.settings.presets import is_solvable
from fitgap.study.space import usual_values

pytestmark = pytest.mark.usefixtures("blank_charts", "no_saved_model")


class Settled(Exception):
    pass


@pytest.fixture(autouse=True)
def stop_before_the_job(monkeypatch):
    def stop(settings):
        raise Settled(settings)

    monkeypatch.setattr(dispatch, "check_recipe", stop)


@pytest.fixture
def online(monkeypatch):
    monkeypatch.setattr(hub, "check_usable", lambda name: None)


def settled(kind, options=""):
    with pytest.raises(Settled) as stopped:
        command_line.run(kind, shlex.split(options))
    return stopped.value.args[0]


@pytest.mark.parametrize(
    ("options", "model", "solves"),
    [
        ("", "pretrained", True),
        ("--backbone resnet18 --l2-lambda 30 --class-weights --minutes 5", "pretrained", True),
        ("--model pretrained --augment none --trials 3", "pretrained", True),
        ("--augment flip,zoom", "pretrained", False),
        ("--reg l2,dropout", "pretrained", False),
        ("--epochs 5", "pretrained", False),
        ("--fine-tune", "pretrained", False),
        ("--widths 8,8", "cnn", False),
        ("--network mine.keras", "cnn", False),
        ("--model cnn", "cnn", False),
    ],
)
def test_tune_solves_a_backbone_unless_an_option_needs_otherwise(online, options, model, solves):
    settings = settled(TuneSettings, options)
    assert (settings.model, is_solvable(settings)) == (model, solves)


def test_without_a_backbone_tune_says_so_and_starts_from_fastnets_recipe(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "keras_hub", None)
    search, run = settled(TuneSettings), settled(TrainSettings, "--model fastnet")
    shown = capsys.readouterr().out
    assert "fitgap[pretrained]" in shown and "fastnet" in shown
    assert (search.model, search.reg, search.augment) == ("fastnet", run.reg, run.augment)
    start = usual_values(search)
    assert all(start[name] == run.strength(name) for name in ("label_smoothing", "zoom", "jitter"))


def test_what_is_given_stands_even_if_it_is_the_usual_default():
    assert settled(TrainSettings, "--model fastnet").batch_size == 64
    partly = settled(TrainSettings, "--model fastnet --batch-size=32 --early-stop --no-test-flips")
    assert (partly.batch_size, partly.early_stop, partly.test_flips) == (32, True, False)
    assert partly.reg == ("label-smoothing",)
    own = settled(TrainSettings, "--model fastnet --reg l2,dropout")
    assert own == TrainSettings(model="fastnet")
    with pytest.raises(Settled) as stopped:
        fitgap.train(model="fastnet", batch_size=32, early_stop=True, test_flips=False)
    assert stopped.value.args[0] == partly


@pytest.mark.parametrize("kind", [TrainSettings, CompareSettings])
def test_a_frozen_backbone_has_views_only_when_they_are_asked_for(kind):
    assert settled(kind, "--model pretrained").augment == ()
    for asking in ("--views 2", "--zoom 0.1", "--augment auto-flip,zoom", "--fine-tune"):
        assert settled(kind, f"--model pretrained {asking}").augment == kind.augment


@pytest.mark.parametrize("model", ["fastnet", "pretrained"])
def test_an_advised_command_gives_the_settings_that_it_was_made_from(model):
    for settings in (TrainSettings(model=model), settled(TrainSettings, f"--model {model}")):
        assert settled(TrainSettings, as_options(settings)) == settings
