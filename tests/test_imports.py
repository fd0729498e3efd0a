"""What is loaded when, and that static tools can follow it."""

import shutil
import subprocess

import pytest

from support import ROOT, python

LIGHT = """
import pkgutil, importlib, sys
import fitgap
for package in ("settings", "data", "scoring", "report", "scripts"):
    root = importlib.import_module(f"fitgap.{package}")
    for found in pkgutil.walk_packages(root.__path__, f"{root.__name__}."):
        if not found.name.endswith("tfds"):
            importlib.import_module(found.name)
from fitgap.jobs.saved_run import SavedRun
for run in ("run", "pretrained", "own-network"):
    assert len(repr(SavedRun.open(f"{sys.argv[1]}/{run}")).splitlines()) == 3
import fitgap.explain.sparsity
print(callable(fitgap.explain), {"keras", "tensorflow", "jax"} & sys.modules.keys())
"""


def test_options_data_reports_and_stored_runs_load_no_framework():
    assert python(LIGHT, ROOT / "tests" / "stored" / "release-0.2.0") == "True set()\n"


@pytest.mark.skipif(not shutil.which("mypy"), reason="run the tests through ./with-env")
def test_a_type_checker_follows_an_import_from_the_checkout(tmp_path):
    program = "from fitgap.settings import Recipe; reveal_type(Recipe().batch_size)"
    options = ["--config-file=", "--follow-imports=silent", f"--cache-dir={tmp_path}"]
    done = subprocess.run(["mypy", *options, "-c", program], capture_output=True, text=True)
    assert "Revealed type is" in done.stdout and 'int"' in done.stdout
