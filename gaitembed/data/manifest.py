"""A CSV file that lists walks: `path,subject[,view,sequence,...]`."""

import os
from collections import Counter
from itertools import zip_longest
from pathlib import Path
from unicodedata import normalize

from gaitembed.data.folders import rows_at
from gaitembed.errors import GaitError
from gaitembed.spreadsheets import read_table
from gaitembed.walks.table import Table, Walk

_COLUMNS = ("path", "subject", "view", "sequence")


def read_manifest(file: Path) -> Table:
    rows = read_table(file, lambda cells: {"path", "subject"} <= {cell.lower() for cell in cells})
    if not rows:
        raise GaitError(
            f"{file} has no header with the columns path and subject. Begin it with `path,subject`."
        )
    names = _names(rows[0][1])
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise GaitError(f"{file} has two columns named {twice[0]}. Rename one.")
    seen: dict[tuple[str, str | None], tuple[int, Walk]] = {}
    for line, cells in rows[1:]:
        if _names(cells) == names:  # two files joined end to end
            continue
        walk = _walk(file, line, names, cells)
        # One video may be listed once for each of the people in it.
        first, listed = seen.setdefault((walk.path, walk.extra.get("track")), (line, walk))
        if listed != walk:
            raise GaitError(f"{file}: lines {first} and {line} label {walk.path} differently. Keep one.")
    if not seen:
        raise GaitError(f"{file} lists no walks. Add a row for each under the header.")
    unnamed = [line for line, walk in seen.values() if not walk.subject]
    if 0 < len(unnamed) < len(seen):
        raise GaitError(
            f"{file}, line {unnamed[0]}: the subject is empty. Fill it in on every row, or on none."
        )
    return Table("manifest", file, tuple(rows_at([walk for _, walk in seen.values()])))


def _names(cells: list[str]) -> list[str]:
    return [cell.lower() if cell.lower() in (*_COLUMNS, "track") else cell for cell in cells]


def _walk(file: Path, line: int, names: list[str], cells: list[str]) -> Walk:
    if any(cells[len(names) :]):
        raise GaitError(
            f"{file}, line {line}: more cells than columns. Quote any cell that holds the separator."
        )
    values = {name: cell for name, cell in zip_longest(names, cells, fillvalue="") if name}
    written, subject, view, sequence = (values.pop(name, "") for name in _COLUMNS)
    path = os.path.normpath(file.parent / Path(written.replace("\\", "/")).expanduser())
    # macOS spells an accent as two characters, and other systems as one.
    spellings = (path, normalize("NFC", path), normalize("NFD", path))
    path = next((each for each in spellings if Path(each).exists()), "")
    if not written or not path:
        raise GaitError(
            f"{file}, line {line}: there is no walk at {written!r}. "
            "Give a path that is absolute, or relative to the manifest's folder."
        )
    return Walk(path, subject, view, sequence, extra=values)
