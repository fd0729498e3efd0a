import json
import os
import shutil

from PIL import Image

import fitgap
from support import numbered, python, script, write_pictures


def test_audit_reports_everything_without_loading_a_framework(tmp_path):
    data = write_pictures(tmp_path / "set", numbered("train/=a/", "train/[red]/", "test/=a/"))
    shutil.copy(data / "test/=a/0.png", data / "train/[red]/copy.png")
    (data / "train/=a/broken\x1b[2J.jpg").touch()
    code = (
        "import sys; from fitgap.scripts.main import main; main();"
        "assert not {'keras', 'tensorflow', 'jax'} & set(sys.modules)"
    )
    shown = python(code, "audit", "--data", data, "--out", tmp_path / "out")

    audit = json.loads((tmp_path / "out" / "audit.json").read_text())
    assert (audit["count"], audit["classes"], audit["problem"]) == (16, ["=a", "[red]"], None)
    assert audit["splits"] == {"train": [4, 4], "dev": [1, 1], "test": [5, 0]}
    assert audit["skipped"] == [{"path": "train/=a/broken\x1b[2J.jpg", "reason": "not an image"}]
    assert audit["duplicates"] == [["test/=a/0.png", "train/[red]/copy.png"]]
    assert len(audit["leaks"]) == len(audit["label_conflicts"]) == 1
    assert "train/[red]/copy.png (train) ~ test/=a/0.png (test)" in shown and "\x1b" not in shown
    assert ",'=a," in (tmp_path / "out" / "splits.csv").read_text()
    assert len(Image.open(tmp_path / "out" / "duplicates.png").getcolors(10**6)) > 100


def test_data_that_cannot_be_trained_on_is_still_audited(tmp_path):
    for name in ("a/1.jpg", "b/1.jpg"):
        (tmp_path / "set" / name).parent.mkdir(parents=True)
        (tmp_path / "set" / name).touch()
    ascii_terminal = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = script("audit", "--data", tmp_path / "set", "--out", tmp_path / "é", env=ascii_terminal)
    assert done.returncode == 0, done.stderr
    assert "Not ready to train: 2 of the 2 files" in done.stdout


def test_audit_says_how_it_read_the_data_and_what_it_grouped(tmp_path, capsys):
    clips = [f"{label}/{label}_clip{number}/" for label in "ab" for number in range(5)]
    data = write_pictures(tmp_path / "set", numbered(*clips, count=2))
    (data / "notes.txt").touch()
    audit = fitgap.audit(data, out=tmp_path / "out")
    shown = capsys.readouterr().out
    assert "Read as   classes from the folders at level 1 (a/a_clip0/0.png is a)" in shown
    assert "Relatives: 20 images in 10 groups share a folder" in shown
    assert audit.left_out == {"not images": 1} and "Left out 1 (not images): notes.txt" in shown
    assert len(Image.open(tmp_path / "out" / "relatives.png").getcolors(10**6)) > 100
