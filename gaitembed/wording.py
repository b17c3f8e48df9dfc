"""Counts and labels inside a sentence."""


def counted(count: int, one: str, several: str = "") -> str:
    """1 walk, 2,000 walks. `several` is for a noun whose plural is not regular."""
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"


def walks_of_people(walks: int, people: int) -> str:
    """3 walks of 2 people. Walks whose people have no names are only counted."""
    whose = f" of {counted(people, 'person', 'people')}" if people or not walks else ""
    return counted(walks, "walk") + whose


def listed(names: list[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(printable, names[:most])) + more


def printable(text: str) -> str:
    """A name or a path cannot forge a line or command the terminal."""
    return text if text.isprintable() else repr(text)
