"""The one check that every export must pass, in its own runtime, before it is kept."""

import numpy as np

from fitgap.errors import FitgapError
from fitgap.serving.formats import Runtime
from fitgap.training.batches import Outputs

TOLERANCE = 1e-3  # in probability; a GPU's float32 convolutions round more than a CPU's
AGREEMENT = 0.98  # the share of its labels that an int8 export must keep
_FAMILIAR_AGREEMENT = 0.9  # rounding moves images that lie at the limit across it
_REPEATED = 2


def agreement(answers: Outputs, expected: Outputs) -> float:
    """Return the share of images that get the same label."""
    labels = [each["probabilities"].argmax(axis=1) for each in (answers, expected)]
    return float(np.mean(np.equal(*labels)))


def checked_answers(
    runtime: Runtime, images: np.ndarray, expected: Outputs, is_int8: bool = False
) -> Outputs:
    """Return an export's answers for some images, or refuse it if they are not the run's."""
    answers, again = runtime(images), runtime(images[:_REPEATED])
    probabilities = answers["probabilities"]
    drift = np.abs(runtime(images[:_REPEATED])["probabilities"] - again["probabilities"]).max()
    if drift > 1e-6:
        raise _failure("it answers differently on a second call")
    if is_int8:
        if (share := agreement(answers, expected)) < AGREEMENT:
            raise _failure(
                f"in int8 it gives the run's label for only {share:.1%} of {len(images):,} images, "
                f"where {AGREEMENT:.0%} are needed. Leave out --int8"
            )
    elif not (error := np.abs(probabilities - expected["probabilities"]).max()) <= TOLERANCE:
        raise _failure(f"it is {error:.2g} in probability away from the network")
    differing = np.sum(answers["familiar"] != expected.get("familiar", answers["familiar"]))
    if differing > 1 + (1 - _FAMILIAR_AGREEMENT) * len(images):
        raise _failure(f"its output `familiar` is wrong for {differing} of {len(images)} images")
    return answers


def _failure(cause: str) -> FitgapError:
    return FitgapError(f"The export failed its check: {cause}.")
