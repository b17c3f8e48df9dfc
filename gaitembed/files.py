"""Writing a file whole or not at all, and never over one that the user would miss."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from gaitembed.errors import GaitError

MANIFEST = "manifest.csv"  # a folder that holds one is read through it
_SIGNATURE_BYTES = 4096


def check_output(
    path: Path,
    signature: bytes | Callable[[Path], bool],
    inputs: Iterable[str | os.PathLike[str] | None] = (),
) -> None:
    """The guard of every output option. A command calls it before any work.

    Args:
        path: The file that is about to be written.
        signature: A regular expression that the start of this kind of file matches, or a test of the file.
        inputs: What the command reads, and its other outputs.

    Raises:
        GaitError: `path` is one of the inputs, is named as a manifest, or holds something of another kind.
    """
    for other in (Path(each).expanduser() for each in inputs if each):
        if os.path.realpath(other) == os.path.realpath(path) or (
            other.exists() and path.exists() and other.samefile(path)
        ):
            raise GaitError(f"{path} is also used by this command, so it is not replaced. Name another file.")
    if path.name.lower() == MANIFEST:
        raise GaitError(f"{path} would be taken for the list of its folder's walks. Name another file.")
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(_SIGNATURE_BYTES)
        if not start or (signature(path) if callable(signature) else re.match(signature, start, re.DOTALL)):
            return
    raise GaitError(f"{path} exists and is of another kind, so it is not replaced. Name another file.")


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """A kill or a full disk leaves the old file or the new one.

    The file is private to its owner, since what we write is derived from biometric data.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    """As `atomic_write`, for content that is in memory."""
    with atomic_write(path) as file:
        file.write(content)
