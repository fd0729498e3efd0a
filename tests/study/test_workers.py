import os
import time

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
    with workers.local_pool(workload(*tinted(4), []), None) as pool:
        futures = [pool.submit(None) for _ in range(6)]
        assert (pool.size, {future.result() for future in futures}) == (2, {"5", "3"})
