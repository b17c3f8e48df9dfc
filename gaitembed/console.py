"""Notes and progress bars. They go to stderr, so that stdout holds results alone."""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

# All control codes but the line feed, the marks that reverse text, and bytes of a name that are not UTF-8.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(message: str) -> str:
    """A message of several lines, with any terminal controls that its names and paths hold spelled out."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], message)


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


def track[T](items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """The items, with a progress bar if stderr is a terminal."""
    if not sys.stderr.isatty():  # rich is slow to import
        yield from items
        return
    with progress_bar() as bar:
        yield from bar.track(items, total=total, description=description)
