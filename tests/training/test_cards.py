"""A card that goes unused is named, with the cause and the remedy, and `with-env` equips it."""

import os
import shutil
import subprocess

import pytest

import fitgap
from fitgap.training.device import cards
from fitgap.training.device.hardware import detect_hardware
from support import ROOT, tinted

pytestmark = [pytest.mark.both_backends, pytest.mark.usefixtures("blank_charts", "no_saved_model")]


@pytest.fixture
def program(tmp_path, monkeypatch, imitate):
    """Call it to put a shell script on the path. The machine has no card until one says so."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(cards, "PCI_DEVICES", tmp_path / "pci")

    def write(name, script):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    write("nvidia-smi", "exit 127")
    return write


@pytest.mark.parametrize(
    ("listed", "installed", "hidden", "advice"),
    [
        ("Tesla T4, 7.5, 550.54", (), None, "pip install '.[gpu]'"),
        ("Tesla T4, 7.5, 550.54", (9, 10), "-1", "CUDA_VISIBLE_DEVICES hides it"),
        ("Tesla T4, 7.5, 550.54", (9, 10), "3", "CUDA_VISIBLE_DEVICES=3"),
        ("Tesla T4, 7.5, 550.54", (9, 10), None, "LD_LIBRARY_PATH"),
        ("Tesla T4, 7.5, 515.43", (), None, "driver 525 or later"),
        ("Tesla K80, 3.7, 470.82", (), None, "older than the Pascal"),
    ],
)
def test_each_cause_has_its_remedy(program, monkeypatch, listed, installed, hidden, advice):
    program("nvidia-smi", f"echo '{listed}'")
    monkeypatch.setattr(cards, "_installed", lambda package: installed)
    if hidden:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)
    said = cards.why_unused("tensorflow")
    assert said.startswith(f"The {listed.split(',')[0]} is not used") and advice in said


def test_a_card_with_no_driver_is_found_and_no_card_is_no_news(program):
    assert cards.why_unused("jax") == ""
    (slot := cards.PCI_DEVICES / "0000:01:00.0").mkdir(parents=True)
    (slot / "vendor").write_text("0x10de\n")
    (slot / "class").write_text("0x030200\n")
    assert "Install NVIDIA's driver" in cards.why_unused("jax")


def test_every_job_that_computes_says_it(program, monkeypatch, tmp_path, capsys):
    if detect_hardware().is_gpu:
        pytest.skip("a real card is in use")
    program("nvidia-smi", "echo 'Tesla T4, 7.5, 550.54'")
    detect_hardware.cache_clear()
    monkeypatch.chdir(tmp_path)
    options = {"model": "logistic", "epochs": 1, "augment": "none"}
    study = options | {"folds": 2, "repeats": 1, "workers": 1}
    for job in (
        lambda: fitgap.train(tinted(30), **options, out="run"),
        lambda: fitgap.compare(tinted(30), **study, arms="l2"),
        lambda: fitgap.predict("run", tinted(2)[0]),
    ):
        job()
        assert "The Tesla T4 is not used" in capsys.readouterr().out


def test_libraries_that_would_fail_on_a_card_are_refused_first(imitate, monkeypatch):
    versions = {"nvidia-cudnn-cu12": (9, 11), "tensorflow": (2, 21)}
    monkeypatch.setattr(cards, "_installed", versions.get)
    assert imitate("Tesla T4").is_gpu
    with pytest.raises(fitgap.FitgapError, match=r"Tesla P100 cannot be used: cuDNN 9\.11"):
        imitate("Tesla P100")
    assert "TensorFlow 2.22" in cards.incompatibility("tensorflow", (12, 0))


def test_only_the_cards_that_the_program_left_visible_are_counted(imitate):
    hardware = imitate("A100", numbers=(1, 3))
    assert (hardware.count, hardware.cuda_numbers, hardware.has_bfloat16) == (2, (1, 3), True)


def test_with_env_adds_cuda_once_a_card_is_there(program, tmp_path):
    for name in ("with-env", "pyproject.toml", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    log = tmp_path / "installed"
    program("pip-log", f'echo "$@" >>"{log}"')
    python = f"python{(ROOT / '.python-version').read_text().strip()}"
    folders = f'"$4/bin" "$4/lib/{python}/site-packages"'
    program(python, f'mkdir -p {folders} && cp "{tmp_path}/bin/pip-log" "$4/bin/python"')

    def installed(**more):
        log.write_text("")
        environment = {**os.environ, "KERAS_BACKEND": "tensorflow", **more}
        subprocess.run([tmp_path / "with-env", "true"], env=environment, check=True)
        return log.read_text().strip().partition("[")[2]

    assert installed() == "dev,pretrained,ray,litert,onnx,serve]"
    program("nvidia-smi", "echo 'GPU 0: Tesla T4'")
    assert installed(CUDA_VISIBLE_DEVICES="") == ""
    assert [installed(), installed()] == ["dev,pretrained,ray,litert,onnx,serve,gpu]", ""]
