import re
from dataclasses import fields

import pytest

from fitgap.errors import FitgapError
from fitgap.files import read_json, write_json
from fitgap.settings import TrainSettings
from fitgap.settings.checks import option
from fitgap.settings.options import parse_options
from fitgap.settings.strengths import STRENGTHS
from fitgap.training.plan import check_recipe
from support import ROOT


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": "lion"}, "--optimizer must be one of adam, sgd, muon, not 'lion'"),
        ({"reg": ("l3",)}, "--reg must be one of l2, l1, dropout, max-norm"),
        ({"reg": "l2"}, "--reg must be a tuple"),
        ({"dropout": (1.0,)}, "--dropout must be at least 0 and below 1"),
        ({"zoom": -0.1}, "--zoom must be at least 0"),
        ({"l2": (float("nan"),)}, "--l2 must be 0 or more"),
        ({"epochs": 2.5}, "--epochs must be a whole number"),
        ({"batch_size": None}, "--batch-size must be a whole number"),
        ({"reg": ("l2",), "dropout": (0.5,)}, "add dropout to --reg"),
        ({"shift": 0.1}, "add shift to --augment"),
        ({"l2": (0.1,), "l2_lambda": (1,)}, "not both"),
        ({"l2": (0.1, 0.2)}, "5 layers, not 2"),
        ({"model": "logistic", "dropout": (0.2,)}, "no hidden layer"),
        ({"initializer": "zeros"}, "only logistic"),
        ({"backbone": "resnet18"}, "needs --model pretrained"),
        ({"model": "pretrained", "fine_tune": True, "views": 2}, "without --fine-tune"),
        ({"model": "pretrained", "augment": ("cutmix",)}, "cutmix needs --fine-tune"),
        ({"model": "fastnet", "dropout": (0.1, 0.2)}, "one value for fastnet"),
        ({"augment": ("flip", "alternate-flip")}, "not both"),
        ({"widths": (8,)}, "at least 2"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(FitgapError, match=re.escape(message)):
        check_recipe(TrainSettings(**options))


def test_settings_survive_a_round_trip(tmp_path):
    settings = TrainSettings(data="é", out=tmp_path, reg=("l1",), l1=(0, 0, 0, 1e-3, 0), size=9)
    write_json(tmp_path / "settings.json", settings)
    assert read_json(tmp_path / "settings.json", TrainSettings) == settings


def test_every_option_is_in_the_docs():
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    docs = docs.replace("--no-", "--")
    assert [f.name for f in fields(TrainSettings) if option(f.name) not in docs] == []


def test_the_help_has_common_options_first_then_topics_and_each_declared_default(capsys):
    with pytest.raises(SystemExit):
        parse_options(TrainSettings, ["--help"])
    shown = " ".join(capsys.readouterr().out.replace("│", " ").split())
    order = ["--data", "--reg", "--out", "split options", "--dev-fraction", "regulariser options"]
    assert sorted(order, key=shown.index) == order
    for name, strength in STRENGTHS.items():
        if strength.default:
            stated = re.search(rf"{option(name)} FLOAT.*?\(default: ([\d.]+)\)", shown)[1]
            assert float(stated) == strength.default
