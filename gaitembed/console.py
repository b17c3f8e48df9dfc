"""Notes and progress bars. They go to stderr, so that stdout holds results alone."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from gaitembed.wording import escaped

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")


def note(message: str) -> None:
    print(escaped(message), file=sys.stderr, flush=True)


def progress_bar() -> "Progress":
    """A bar with the time left. It draws only on a terminal, and leaves nothing behind."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    with progress_bar() as bar:
        yield from bar.track(items, total=total, description=description)
