"""The one exception that users are meant to see."""

from collections.abc import Iterable


class FitgapError(Exception):
    """Something the user can put right. The message names the cause and stands alone."""


def some(names: Iterable[object], limit: int = 8) -> str:
    """The first few of `names`, for a message: "a, b and 3 more"."""
    listed = [str(name) for name in names]
    shown = ", ".join(listed[:limit])
    return shown if len(listed) <= limit else f"{shown} and {len(listed) - limit:,} more"
