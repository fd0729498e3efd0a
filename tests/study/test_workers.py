import os
import time
from types import SimpleNamespace

import pytest

from fitgap.settings import Recipe
from fitgap.study import workers
from fitgap.training.device import hardware
from support import tinted, workload


def test_each_gpu_that_the_user_allows_gets_a_worker(monkeypatch):
    def gpu_of_this_worker(task):
        time.sleep(1)  # so that one worker does not take every task
        return os.environ["CUDA_VISIBLE_DEVICES"]

    two = hardware.Hardware("tensorflow", "imitated", True, True, count=2, cuda_numbers=(0, 2))
    monkeypatch.setattr(hardware, "detect_hardware", lambda: two)
    monkeypatch.setattr(workers, "_run_in_worker", gpu_of_this_worker)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,1,3")
    with workers.local_pool(workload(*tinted(4), [Recipe()]), None) as pool:
        futures = [pool.submit(None) for _ in range(6)]
        assert (pool.size, {future.result() for future in futures}) == (2, {"5", "3"})


@pytest.mark.parametrize(
    ("recipe", "side", "cards", "card_gigabytes", "cores", "host_gigabytes", "expected"),
    [
        (Recipe(), 64, 1, 14, 16, 64, 4),
        (Recipe(), 64, 2, 80, 16, 64, 8),
        (Recipe(), 64, 1, 8, 16, 64, 2),
        (Recipe(), 224, 1, 14, 16, 64, 1),
        (Recipe(), 64, 1, 80, 4, 64, 2),
        (Recipe(), 64, 1, 80, 16, 7, 2),
        (Recipe(), 64, 2, 80, 2, 2, 2),
        (Recipe(model="pretrained", fine_tune=True), 64, 1, 80, 16, 64, 1),
    ],
)
def test_a_card_is_shared_as_far_as_its_memory_and_the_hosts_allow(
    monkeypatch, recipe, side, cards, card_gigabytes, cores, host_gigabytes, expected
):
    monkeypatch.setattr("loky.cpu_count", lambda: cores)
    memory = SimpleNamespace(available=host_gigabytes * 2**30)
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    work = workload(*tinted(2, side=side), [recipe])
    assert workers.usual_workers(work, cards, card_gigabytes * 2**30) == expected
