import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitgap.data.feed import Batching
from fitgap.training.device import Hardware, choose_policy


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


@given(st.integers(1, 100_000), st.integers(1, 512), st.booleans())
def test_a_call_never_runs_past_the_end_of_an_epoch(count, batch_size, is_gpu):
    batching = Batching.even(count, batch_size)
    policy = choose_policy(Hardware("tensorflow", "any", is_gpu, False), heavy=True)
    assert batching.steps % policy.steps_per_call(batching, 64 * 64) == 0
