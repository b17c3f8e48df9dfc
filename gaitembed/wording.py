"""Counts and labels inside a sentence."""

import re

# All control codes but the line feed, the marks that reverse text, and bytes of a name that are not UTF-8.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def counted(count: int, one: str, several: str = "") -> str:
    """1 walk, 2,000 walks. `several` is for a noun whose plural is not regular."""
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"


def walks_of_people(walks: int, people: int) -> str:
    return f"{counted(walks, 'walk')} of {counted(people, 'person', 'people')}"


def listed(names: list[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(printable, names[:most])) + more


def printable(text: str) -> str:
    """A name or a path cannot forge a line or command the terminal."""
    return text if text.isprintable() else repr(text)


def escaped(message: str) -> str:
    """A message of several lines, with any terminal controls that its names and paths hold spelled out."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], message)
