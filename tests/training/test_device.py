import sys

import keras
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitgap.data.feed import Batching
from fitgap.settings import Recipe
from fitgap.training.device.hardware import Hardware
from fitgap.training.device.policy import choose_policy, policy_for
from support import python, script


@pytest.mark.parametrize(
    ("backend", "is_gpu", "has_bfloat16", "precision", "xla"),
    [
        ("tensorflow", True, True, "bfloat16", True),
        ("tensorflow", True, False, "float16", True),
        ("jax", True, True, "bfloat16", True),
        ("tensorflow", False, True, "bfloat16", False),
        ("tensorflow", False, False, "float32", False),
        ("jax", False, True, "float32", True),
    ],
)
def test_the_policy_for_each_machine(backend, is_gpu, has_bfloat16, precision, xla):
    hardware = Hardware(backend, "any", is_gpu, has_bfloat16)
    policy = choose_policy(hardware, heavy=True)
    assert (policy.precision, policy.xla) == (precision, xla)
    assert choose_policy(hardware, True, "float32").dtype == "float32"


@given(st.integers(1, 100_000), st.integers(1, 512), st.booleans(), st.booleans())
def test_a_call_never_runs_past_the_end_of_an_epoch(count, batch_size, is_gpu, streams):
    batching = Batching.even(count, batch_size)
    policy = choose_policy(Hardware("tensorflow", "any", is_gpu, False), heavy=True)
    assert batching.steps % policy.steps_per_call(batching, 64 * 64, streams) == 0


def test_workers_on_one_gpu_divide_its_memory(monkeypatch):
    gpu = Hardware("jax", "imitated", True, True, memory=4 * 2**30)
    monkeypatch.setattr("fitgap.training.device.policy.detect_hardware", lambda: gpu)
    alone, shared = policy_for(Recipe()), policy_for(Recipe(), sharers=4)
    assert alone.resident_bytes == 4 * shared.resident_bytes == 2**30
    assert alone.pixels_per_scoring_batch == 4 * shared.pixels_per_scoring_batch


@pytest.mark.both_backends
@pytest.mark.skipif(keras.backend.backend() != "jax", reason="needs the JAX backend")
def test_a_second_process_compiles_nothing_and_a_torn_entry_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setenv("FITGAP_CACHE", str(tmp_path))

    def run(name):
        options = ["--model", "logistic", "--size", 8, "--epochs", 1, "--augment", "none"]
        done = script("train", *options, "--out", tmp_path / name)
        assert (done.returncode, done.stderr) == (0, "")
        return (tmp_path / name / "history.csv").read_text(), {*tmp_path.glob("compiled/*")}

    history, entries = run("first")
    for entry in sorted(entries)[::2]:
        entry.write_bytes(entry.read_bytes()[:50])
    assert run("second") == (history, entries) and entries


RESIDENT = """
import resource, numpy as np
from fitgap.framework import quiet_imports
with quiet_imports():
    from fitgap.training.device.resident import copy_to_device
from fitgap.data.store import Rows

def table(count):
    few = np.random.default_rng(0).integers(0, 256, (7, 256, 256, 3), np.uint8)
    variable = copy_to_device(Rows(few, np.arange(count) % 7))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    assert np.array_equal(variable.numpy()[-7:], few[np.arange(count - 7, count) % 7])
    return peak

warm = table(100)
print((table(1600) - warm) / (1500 * 256 * 256 * 3))
"""


@pytest.mark.both_backends
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux gives it")
def test_a_resident_table_is_never_held_twice():
    assert float(python(RESIDENT)) < 1.3
