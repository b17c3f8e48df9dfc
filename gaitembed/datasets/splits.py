"""The lists of training and test people that come with a data set."""

import json
from itertools import takewhile
from pathlib import Path

from gaitembed.errors import GaitError
from gaitembed.listing import contents
from gaitembed.spreadsheets import read_rows, whole_number

Split = tuple[frozenset[str], frozenset[str]]

_LARGEST_PARTITION = 2**24


def find_split(root: Path, layout: str, subjects: set[str]) -> Split | None:
    """From the data set's own folder, or else the one above it."""
    for folder in (root, root.parent):
        try:
            files = [Path(file) for file in contents(folder)[1]]
        except PermissionError:
            continue
        found = {
            file: split
            for file in files
            if (split := _read(file, layout)) and subjects & (split[0] | split[1])
        }
        if len(set(found.values())) > 1:
            raise GaitError(f"{' and '.join(map(str, found))} split the people differently. Keep one there.")
        for file, (train, test) in found.items():
            if both := train & test:
                raise GaitError(f"{file} lists {min(both)} for both training and testing. Correct it.")
            return train, test
    return None


def _read(file: Path, layout: str) -> Split | None:
    if layout == "oumvlp" and file.name.lower() == "id_list.csv":
        return read_id_list(file)
    if file.suffix.lower() == ".json" and file.is_file() and file.stat().st_size < _LARGEST_PARTITION:
        return _read_partition(file)
    return None


def read_id_list(file: Path) -> Split:
    """OU-MVLP's: prose, a header, then a training ID and a test ID on each row; either may be missing."""
    rows = read_rows(file, lambda cells: len(_numbered(cells)) > 1)
    head = list(takewhile(lambda row: not _numbered(row[1]), rows))
    body = rows[len(head) :]
    columns = _named_columns(head[-1][1] if head else []) or sorted(
        {c for _, cells in body for c in _numbered(cells)}
    )
    if len(columns) != 2:
        raise GaitError(f"{file} is not two columns of training and test IDs, such as `1,2`. Copy it again.")
    people: tuple[set[str], set[str]] = set(), set()
    for line, cells in body:
        for listed, column in zip(people, columns, strict=True):
            cell = cells[column] if column < len(cells) else ""
            if number := whole_number(cell):
                listed.add(f"{number:05d}")
            elif cell.lstrip("'$+-(")[:1].isdigit():
                raise GaitError(f"{file}, line {line}: {cell!r} is not an ID. Write it as plain digits.")
    return frozenset(people[0]), frozenset(people[1])


def _numbered(cells: list[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if whole_number(cell) is not None]


def _named_columns(header: list[str]) -> list[int]:
    """Those of training and testing, if the header names each once."""
    columns = [
        column for half in ("train", "test") for column, name in enumerate(header) if half in name.lower()
    ]
    return columns if len(set(columns)) == len(columns) == 2 else []


def _read_partition(file: Path) -> Split | None:
    """OpenGait's. Other JSON files are none of our business."""
    try:
        content = file.read_bytes()
    except PermissionError:
        return None
    if b"TRAIN_SET" not in content:
        return None
    try:
        partition = json.loads(content)
        train, test = partition["TRAIN_SET"], partition["TEST_SET"]
        if type(train) is type(test) is list and all(isinstance(subject, str) for subject in train + test):
            return frozenset(train), frozenset(test)
    except (ValueError, KeyError, TypeError):
        pass
    raise GaitError(
        f"{file} is not a valid partition. It needs TRAIN_SET and TEST_SET, each a list of quoted IDs."
    )
