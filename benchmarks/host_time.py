"""What the host spends on an epoch under the GPU's policy. It needs no card.

    python benchmarks/host_time.py [--study]

The network is nearly empty, so that all the time is the host's. With --study, the default study is
set beside a loop of stock `fit` calls on the same network. Then comes the rate of streaming.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

EPOCHS = 500
EMPTY = {"size": 2, "widths": (1, 1)}


def imitate_a_card() -> None:
    from fitgap.framework import quiet_imports

    with quiet_imports():
        from imitation import detect_as

        from fitgap.training.device.hardware import detect_hardware
    if not detect_hardware().is_gpu:
        detect_as("A100")


def epoch_milliseconds() -> float:
    """Through `fitgap.train`, so with its scoring, logs and checkpoints."""
    from contenders.ours import logged_rate

    import fitgap

    with tempfile.TemporaryDirectory() as out:
        fitgap.train(**EMPTY, epochs=EPOCHS, min_steps=10**6, out=out)
        return 1000 / logged_rate(Path(out), images=1)


if __name__ == "__main__":
    imitate_a_card()
    print(epoch_milliseconds())
