"""The exceptions that users are meant to see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class FitgapError(Exception):
    """Something the user can put right. The message names the cause and stands alone."""


class DivergedError(FitgapError):
    def __init__(self, where: str) -> None:
        super().__init__(
            f"The loss turned NaN or infinite {where}. "
            "Lower --learning-rate, or the strength of the penalty."
        )


@contextmanager
def reported(kind: type[Exception]) -> Iterator[None]:
    """Pass on as ours an error whose message is already written for users."""
    try:
        yield
    except kind as error:
        raise FitgapError(str(error)) from error


def some(names: Iterable[object], limit: int = 8) -> str:
    """List the first few of `names`, for a message: "a, b and 3 more"."""
    listed = [str(name) for name in names]
    shown = ", ".join(listed[:limit])
    return shown if len(listed) <= limit else f"{shown} and {len(listed) - limit:,} more"
