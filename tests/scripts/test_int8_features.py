"""Features in int8, on a processor that is taken to have dot products of bytes."""

from dataclasses import replace

import numpy as np
import pytest

import fitgap
from fitgap.jobs import int8_features
from fitgap.training import extraction
from fitgap.training.device import hardware
from support import tinted, tiny_backbone

pytestmark = pytest.mark.usefixtures("blank_charts")

litert = pytest.importorskip("fitgap.training.device.litert")

IMAGES, LABELS = tinted(120, side=12, tint=25)
DATA = {
    "x_train": IMAGES[:90],
    "y_train": LABELS[:90],
    "x_test": IMAGES[90:],
    "y_test": LABELS[90:],
}


def test_train_and_dev_are_in_int8_and_the_test_score_is_the_exports(monkeypatch, tmp_path):
    tiny_backbone(backbone := tmp_path / "backbone")
    processor = replace(hardware.detect_hardware(), has_int8=True)
    monkeypatch.setattr(hardware, "detect_hardware", lambda: processor)
    monkeypatch.setattr(int8_features, "BACKBONE", str(backbone))
    monkeypatch.setattr(int8_features, "FEWEST_IMAGES", 50)
    monkeypatch.setattr(litert, "_FEWEST_BYTES", 1)
    quick = fitgap.tune(DATA, backbone=backbone, out=tmp_path / "quick")
    plain = fitgap.tune(DATA, backbone=backbone, precision="float32", out=tmp_path / "plain")

    assert quick.result.dev.loss != pytest.approx(plain.result.dev.loss, rel=1e-4)
    assert quick.result.dev.accuracy == pytest.approx(plain.result.dev.accuracy, abs=0.03)
    answers = fitgap.predict(quick, IMAGES[90:]).probabilities
    loss = -np.log(answers[np.arange(30), LABELS[90:]]).mean()
    assert quick.result.test.loss == pytest.approx(loss, rel=1e-3)

    # Later commands find the same features in the cache.
    monkeypatch.setattr(extraction._Extractor, "features", lambda *_: 1 / 0)
    assert fitgap.explain(quick, images=IMAGES[:1]).images[0].neighbours
