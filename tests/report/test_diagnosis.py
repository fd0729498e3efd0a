from types import SimpleNamespace

import numpy as np
import pytest

from fitgap.models.plain import MLP
from fitgap.report.diagnosis import diagnose
from fitgap.scoring.metrics import gap, score
from fitgap.settings import Recipe


def result(train_accuracy, dev_accuracy, labels):
    train, dev = (
        score(np.eye(2)[np.where(np.arange(100) < 100 * right, labels, 1 - labels)], labels)
        for right in (train_accuracy, dev_accuracy)
    )
    epochs = {"best_epoch": 9, "epochs_run": 9, "epoch_limit": 9}
    return SimpleNamespace(
        train=train,
        dev=dev,
        gap=gap(train, dev),
        architecture=MLP((8, 8), 2, units=(20,)),
        out_of_fold=None,
        **epochs,
    )


@pytest.mark.parametrize(
    ("train", "dev", "starts"),
    [
        (1.0, 0.98, ["Neither"]),
        (1.0, 0.8, ["High variance"]),
        (0.7, 0.7, ["High bias"]),
        (0.8, 0.6, ["High bias", "High variance"]),
    ],
)
def test_bias_and_variance_are_told_apart(train, dev, starts):
    findings = diagnose(result(train, dev, np.arange(100) % 2), Recipe())
    assert [text[: len(start)] for text, start in zip(findings, starts, strict=True)] == starts


def test_always_naming_the_commonest_class_is_bias():
    (finding,) = diagnose(result(0.95, 0.95, (np.arange(100) >= 95).astype(int)), Recipe())
    assert "balanced accuracy is only 50%" in finding and "--class-weights" in finding


def test_the_advice_adds_to_what_was_used():
    (finding,) = diagnose(result(1.0, 0.8, np.arange(100) % 2), Recipe(reg=("l1",)))
    assert "Try --model pretrained, --reg l1,l2,dropout or more images." in finding


@pytest.mark.parametrize(
    ("backbone", "advice"), [("resnet18", "--backbone dinov2-small or more"), (None, "more")]
)
def test_a_better_backbone_is_named_and_nothing_that_is_on_already(backbone, advice):
    recipe = Recipe(model="pretrained", backbone=backbone)
    (finding,) = diagnose(result(1.0, 0.8, np.arange(100) % 2), recipe)
    assert finding.endswith(f"Try {advice} images.")
