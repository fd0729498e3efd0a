"""Whatever stops a run, the same command finishes it as if nothing had."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from filelock import FileLock
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fitgap.scripts import train
from support import python, tinted

RECIPE = (
    "--model mlp --widths 32 --reg l2,dropout,weight-average --augment alternate-flip,zoom,mixup "
    "--batch-size 8 --epochs 300 --min-steps 1500 --patience 200"
)
# Forked from one process that has done the importing, so that a start costs little.
KILLER = """
import os, random, signal, sys, time
from pathlib import Path
from fitgap.framework import quiet_imports
with quiet_imports():
    import fitgap.jobs.single_run, fitgap.jobs.train
from fitgap.scripts import train

random.seed(0)
def state():
    checkpoint = Path(sys.argv[-1], "checkpoint.npz")
    return checkpoint.exists() and checkpoint.stat().st_mtime_ns
for kill in range(20):
    before = state()
    if (child := os.fork()) == 0:
        train.main(sys.argv[1:])
        os._exit(0)
    # Some die while starting, and the rest at any point in an epoch or a save.
    while kill % 4 and state() == before and not Path(sys.argv[-1], "result.json").exists():
        time.sleep(0.002)
    time.sleep(random.uniform(0, 0.4))
    os.kill(child, signal.SIGKILL)
    os.wait()
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    images, labels = tinted(80, tint=10)
    np.savez(home / "set.npz", x=images, y=labels)
    train.main(options(home, "unbroken"))
    return home


def options(home, out):
    return ["--data", str(home / "set.npz"), *RECIPE.split(), "--out", str(home / out)]


def result(folder):
    return json.loads((folder / "result.json").read_text()) | {"seconds": 0}


def curve(folder):
    log = EventAccumulator(str(folder / "tensorboard" / "dev"), purge_orphaned_data=False).Reload()
    return [(event.step, event.value) for event in log.Scalars("loss")]


def assert_ends_as_unbroken(home, out):
    train.main(options(home, out))
    ours, unbroken = home / out, home / "unbroken"
    assert result(ours) == result(unbroken)
    assert curve(ours) == curve(unbroken)
    assert {file.name for file in ours.iterdir()} == {file.name for file in unbroken.iterdir()}


def test_twenty_kills_change_nothing(home):
    python(KILLER, *options(home, "killed"))
    assert len(list((home / "killed").glob("tensorboard/dev/*"))) > 5
    assert_ends_as_unbroken(home, "killed")
    assert result(home / "killed")["best_epoch"] < result(home / "killed")["epochs_run"] < 300


@pytest.mark.both_backends
def test_ctrl_c_then_a_full_disk_leave_a_run_that_resumes(home):
    # A process started in the background inherits an order to ignore Ctrl-C.
    heeding = "import signal as s; s.signal(s.SIGINT, s.default_int_handler)"
    code = f"{heeding}; from fitgap.scripts.train import main; main()"
    command = [sys.executable, "-c", code, *options(home, "stopped")]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
        while run.poll() is None and not (home / "stopped" / "checkpoint.npz").exists():
            time.sleep(0.005)
        run.send_signal(signal.SIGINT)
        assert b"To carry on" in run.stderr.read() and run.wait() == 130

    no_room = ["bash", "-c", 'ulimit -f 30 && exec "$@"', "-"]
    done = subprocess.run([*no_room, *command], capture_output=True, text=True)
    assert done.returncode == 1 and "To carry on" in done.stderr and "Traceback" not in done.stderr
    assert_ends_as_unbroken(home, "stopped")


def test_a_finished_run_only_prints_its_result(home, capsys):
    files = [home / "unbroken" / name for name in ("model.keras", "result.json")]
    before = [file.stat().st_mtime_ns for file in files]
    train.main(options(home, "unbroken"))
    assert f"{result(home / 'unbroken')['dev']['accuracy']:.1%}" in capsys.readouterr().out
    assert [file.stat().st_mtime_ns for file in files] == before


def refusal(capsys, arguments):
    with pytest.raises(SystemExit):
        train.main(arguments)
    return capsys.readouterr().err


def test_other_settings_changed_data_and_a_second_process_are_refused(home, capsys):
    arguments = options(home, "unbroken")
    assert "--patience was 200" in refusal(capsys, [*arguments, "--patience", "9"])
    with FileLock(home / "unbroken" / ".lock"):
        assert "Another process" in refusal(capsys, arguments)
    original = dict(np.load(home / "set.npz"))
    np.savez(home / "set.npz", x=original["x"], y=original["y"] ^ (np.arange(80) == 7))
    try:
        assert "relabelled: x[7]" in refusal(capsys, arguments).replace("set.npz:", "")
    finally:
        np.savez(home / "set.npz", **original)
    assert (home / "unbroken" / "model.keras").exists()


def test_config_repeats_a_run_from_any_folder(home, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    config = ["--config", str(home / "unbroken" / "settings.json")]
    train.main(config)
    (again,) = (tmp_path / "runs").iterdir()
    assert result(again) == result(home / "unbroken")
    first, second = (
        json.loads((f / "provenance.json").read_text()) for f in (again, home / "unbroken")
    )
    assert first["fingerprint"] == second["fingerprint"] and "keras" in first["versions"]
    assert "add shift" in refusal(capsys, [*config, "--shift", "0.1"])
    (tmp_path / "typo.json").write_text('{"epoch": 3}')
    assert "epoch" in refusal(capsys, ["--config", "typo.json"])
