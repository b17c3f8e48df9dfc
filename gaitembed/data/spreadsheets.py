"""CSV files as people and spreadsheets save them."""

import csv
import io
from collections.abc import Callable
from pathlib import Path

from gaitembed.errors import GaitError

Row = tuple[int, list[str]]
"""A line number and its cells."""


def read_rows(path: Path, begins: Callable[[list[str]], bool]) -> list[Row]:
    """The rows that are not empty, from the first that `begins` the table; none if no row does.

    What comes before is a title. The separator is the one under which a row begins the table.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise GaitError(f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error
    lines = io.StringIO(text).readlines()
    for skipped, line in enumerate(lines):
        for separator in ",;\t|":
            if begins(next(iter(_parse(path, [line], separator, skipped, strict=False)), (0, []))[1]):
                return _parse(path, lines[skipped:], separator, skipped, strict=True)
    return []


def _parse(path: Path, lines: list[str], separator: str, skipped: int, strict: bool) -> list[Row]:
    reader = csv.reader(
        (line.rstrip(" \n") + "\n" for line in lines),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
    )
    try:
        rows = [(skipped + reader.line_num, [_plain(cell) for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise GaitError(f"{path}, line {skipped + reader.line_num}: {error}. Check its quotes.") from error
    return [(line, cells) for line, cells in rows if any(cells)]


def _plain(cell: str) -> str:
    """`="007"` is how a spreadsheet is made to keep leading zeros."""
    cell = cell.strip()
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell
