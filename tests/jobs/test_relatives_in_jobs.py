import html
import json

import pytest

import fitgap
from support import write_pictures

pytestmark = pytest.mark.usefixtures("blank_charts", "no_saved_model")

QUICK = {"model": "logistic", "reg": "l2", "augment": "none", "epochs": 1, "size": 8}


def page(folder):
    return html.unescape((folder / "report.html").read_text())


def test_a_runs_score_names_parted_relatives_and_its_images_are_found_again(tmp_path, capsys):
    names = [f"{n}_jpg.rf.{n:08x}.png" for n in range(3)]
    paths = [f"{s}/{c}/happy/{name}" for s in ("train", "val") for c in "ab" for name in names]
    data = write_pictures(tmp_path / "set", paths)
    run = fitgap.train(data, out=tmp_path / "run", **QUICK)
    warning = "6 of the 6 dev images have a relative in training: they are Roboflow's"
    assert warning in capsys.readouterr().out.partition("Kept epoch")[2]
    assert warning in page(run.folder)

    write_pictures(data, ["train/a/sad/0.png", "train/b/sad/0.png"], first_seed=50)
    with pytest.raises(fitgap.FitgapError, match="not clear what the classes"):
        fitgap.audit(data, out=tmp_path / "audit")
    collection, splits = run.load_data()
    assert [collection.paths[image] for image in splits.unsealed] == paths


def test_a_study_names_the_relatives_that_its_folds_part(tmp_path, capsys):
    names = [f"{c}/{c}_jpg.rf.{n:08x}.png" for c in "ab" for n in range(8)]
    data = write_pictures(tmp_path / "set", names)
    fitgap.compare(data, out=tmp_path / "study", folds=2, repeats=1, workers=1, **QUICK)
    audit = json.loads((tmp_path / "study" / "audit.json").read_text())
    (warning,) = audit["straddling"]["cross-validated"]
    assert warning.startswith("16 of the 16 cross-validated images")
    assert warning in capsys.readouterr().out and warning in page(tmp_path / "study")
