"""The one exception that stands for a user's mistake."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class GaitError(Exception):
    """Input that cannot be used. Its message names the cause and the remedy, and can be shown as it is.

    Example:
        >>> try:
        ...     gaitembed.load().embed("empty-corridor.mp4")
        ... except gaitembed.GaitError as error:
        ...     print(error)
    """


@contextmanager
def about(source: Path) -> Iterator[None]:
    """Names the source in the message of code that does not know it. Walks in memory have an empty path."""
    try:
        yield
    except GaitError as error:
        raise GaitError(f"{source}: {error}" if source.parts else str(error)) from error
