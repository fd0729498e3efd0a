import os
import random
from unittest.mock import patch

import pytest
from hypothesis import settings
from PIL import Image

from fitgap.framework import quiet_imports

# Each core has a test process of its own, and more threads would only contend.
for library in ("TF_NUM_INTRAOP", "TF_NUM_INTEROP", "OMP_NUM", "OPENBLAS_NUM"):
    os.environ.setdefault(f"{library}_THREADS", "1")
with quiet_imports():  # as the commands load it
    import keras
os.environ["COLUMNS"] = "120"

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["FITGAP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def same_default_seeds():
    """Keras draws a seed from Python for any layer that is given none."""
    random.seed(0)


@pytest.fixture
def imitate():
    """Call it with a card's name, and fitgap takes its GPU path for the rest of the test."""
    from imitation import detect_as

    from fitgap.training.device.hardware import detect_hardware

    yield detect_as
    detect_hardware.cache_clear()


@pytest.fixture(scope="module")
def blank_charts():
    """For tests that look at no chart. Drawing them takes a third of a small job's time."""
    blank = Image.new("L", (1, 1))
    with patch("matplotlib.figure.Figure.savefig", lambda _, path, **__: blank.save(path)):
        yield


@pytest.fixture(scope="module")
def no_saved_model():
    """For tests that use no SavedModel, which takes another third."""
    if keras.backend.backend() != "tensorflow":
        yield
        return
    with patch("fitgap.jobs.exporting.export_run"):
        yield
