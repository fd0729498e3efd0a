"""A job that fails removes what it wrote, and nothing else."""

import pytest

import fitgap
from fitgap.training.tensorboard import TensorBoardLog
from support import tinted

pytestmark = pytest.mark.usefixtures("blank_charts")


@pytest.fixture
def interrupt(monkeypatch, tmp_path):
    """Call it to start a run in `out`, and stop it before its first checkpoint."""

    def run(meanwhile):
        def stop(*arguments):
            meanwhile()
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(TensorBoardLog, "add_picture", stop)
            train(tmp_path / "out")

    return run


def train(out):
    return fitgap.train(tinted(20), model="logistic", augment="none", epochs=1, out=out)


@pytest.mark.parametrize("existed", [False, True])
def test_the_folder_is_left_as_it_was_found(interrupt, tmp_path, existed):
    if existed:
        (tmp_path / "out").mkdir()
    interrupt(lambda: None)
    assert list(tmp_path.rglob("*")) == [tmp_path / "out"] * existed


def test_a_users_files_stay_and_the_same_command_carries_on(interrupt, tmp_path):
    theirs = [tmp_path / "out" / name for name in ("notes.txt", "tensorboard/old/events.out.1")]

    def write():
        for file in theirs:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("mine")

    interrupt(write)
    assert train(tmp_path / "out").result.epochs_run == 1
    assert [file.read_text() for file in theirs] == ["mine"] * 2
