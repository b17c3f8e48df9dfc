"""CSV files as people and spreadsheets save them."""

import csv
import re
from collections.abc import Callable
from itertools import dropwhile, product
from pathlib import Path

from gaitembed.errors import GaitError

type Row = tuple[int, list[str]]
"""A line number and its cells."""

_SEPARATORS = ",;\t|"
_LONGEST_TITLE = 100  # lines
_WHOLE_NUMBER = re.compile(r"([0-9]{1,12})(?:[.,]0{1,2})?")


def read_rows(path: Path, telling: Callable[[list[str]], bool]) -> list[Row]:
    """The rows that are not empty, split by the separator under which one is `telling`; none if none is."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise GaitError(f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error
    try:
        for line, separator in product(lines[:_LONGEST_TITLE], _SEPARATORS):
            if telling(_parse([line], separator)[0][1]):
                # Only an open quote can swallow an extra empty line at the end.
                *rows, (last, swallowed) = _parse([*lines, ""], separator)
                if swallowed:
                    raise GaitError(f"{path}, line {last}: a quote is never closed. Check its quotes.")
                return [row for row in rows if any(row[1])]
    except csv.Error as error:
        raise GaitError(f"{path} is not valid CSV: {error}. Check its quotes.") from error
    return []


def read_table(path: Path, begins: Callable[[list[str]], bool]) -> list[Row]:
    """The rows from the first that `begins` the table. What comes before is a title."""
    return list(dropwhile(lambda row: not begins(row[1]), read_rows(path, begins)))


def whole_number(cell: str) -> int | None:
    match = _WHOLE_NUMBER.fullmatch(cell)
    return int(match[1]) if match else None


def _parse(lines: list[str], separator: str) -> list[Row]:
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    for cells in reader:
        rows.append((line, [_plain(cell) for cell in cells]))
        line = reader.line_num + 1
    return rows


def _plain(cell: str) -> str:
    """`="007"` is how a spreadsheet is made to keep leading zeros."""
    cell = cell.replace("\N{NO-BREAK SPACE}", " ").strip()
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell
