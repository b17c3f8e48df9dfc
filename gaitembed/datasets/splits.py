"""Who is trained on and who is tested, and the lists and columns that can say so."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from gaitembed.console import note
from gaitembed.errors import GaitError, about
from gaitembed.listing import contents, natural
from gaitembed.spreadsheets import read_rows, read_table, whole_number
from gaitembed.walks.table import Row, Split, Table

_LARGEST_PARTITION = 2**24
_ONE_A_LINE = "Write one subject number a line, or one name as the data spells it."


def numbered(train: Iterable[int], test: Iterable[int], spelling: str) -> Split:
    """Makes the standard split of people whose names are numbers.

    Args:
        train: The numbers of those who are trained on.
        test: The numbers of those who are tested.
        spelling: How the folders write a number, as a format such as `"{:03d}"`.

    Returns:
        What a `Protocol` takes as its `people`.

    Example:
        >>> numbered(train=range(1, 75), test=range(75, 125), spelling="{:03d}")
    """
    return Split(frozenset(map(spelling.format, train)), frozenset(map(spelling.format, test)))


def halves(subjects: Iterable[str]) -> Split:
    """Every other person by name, so that both halves span the whole recording period."""
    ordered = sorted(subjects, key=natural)
    return Split(frozenset(ordered[0::2]), frozenset(ordered[1::2]))


def disjoint(train: Iterable[str], test: Iterable[str], origin: str) -> Split:
    """The split that `origin` states. Raises GaitError if someone is on both sides."""
    split = Split(frozenset(train), frozenset(test), origin=origin)
    if both := split.train & split.test:
        raise GaitError(
            f"{origin} has {len(both)} of its people, such as {min(both)}, under both train and test. "
            "Put each person on one side."
        )
    return split


def column(row: Row, name: str) -> str:
    """The row's value in a manifest's column, in whichever case its heading is written."""
    return next((cell.strip() for heading, cell in row.extra.items() if heading.lower() == name), "")


def choice(row: Row, name: str, allowed: tuple[str, str]) -> str:
    """As `column`, for one that has two choices."""
    value = column(row, name).lower()
    if value and value not in allowed:
        raise GaitError(
            f"the {name} of {row.path or row.subject} is {value!r}. Write {' or '.join(allowed)}."
        )
    return value


def split_column(table: Table) -> Split | None:
    """The split in a manifest's `split` column, if it has one. Someone with no mark is on neither side."""
    marked = {(row.subject, choice(row, "split", ("train", "test"))) for row in table.rows if row.extra}
    train, test = ({name for name, mark in marked if name and mark == half} for half in ("train", "test"))
    with about(table.root):
        return disjoint(train, test, "the manifest's split column") if train or test else None


def find_split(
    root: Path,
    name: str,
    readers: Mapping[str, Callable[[Path], Split]],
    subjects: set[str],
    published: Collection[str],
) -> Split | None:
    """The data set's own list, from its folder or else the one above it.

    People keep many data sets' lists in one folder, and their IDs overlap, so a list counts by its name.
    """
    for folder in (root, root.parent):
        try:
            files = [Path(file) for file in contents(folder)[1]]
        except PermissionError:
            continue
        found = {file: readers[file.name.lower()](file) for file in files if file.name.lower() in readers}
        partitions = [file for file in files if _is_partition(file)]
        for file in [each for each in partitions if _plain(each.stem) == _plain(name)] or partitions:
            stem = _plain(file.stem)
            foreign = any(_plain(other) in stem for other in published if other != name)
            if not foreign and (name not in published or re.search(f"{_plain(name)}|partition|split", stem)):
                found[file] = _read_partition(file, subjects)
            else:
                protocol = name if name in published else "general"
                note(
                    f"Ignoring {file}, which is not named for this data. --protocol {protocol}:FILE uses it."
                )
        found = {file: split for file, split in found.items() if subjects & (split.train | split.test)}
        if len(set(found.values())) > 1:
            raise GaitError(f"{' and '.join(map(str, found))} split the people differently. Keep one there.")
        if found:
            return next(iter(found.values()))
    return None


def read_lists(names: str, subjects: Collection[str]) -> Split:
    """From OpenGait's JSON, from `TRAIN,TEST` lists of IDs, or from `TEST`, which trains on the rest."""
    single = "," not in names or Path(names).expanduser().is_file()
    files = [Path(name.strip()).expanduser() for name in ([names] if single else names.split(",", 1))]
    for file in files:
        if not file.is_file():
            raise GaitError(f"no ID list at {str(file)!r}. Name TRAIN.txt,TEST.txt, TEST.txt or LIST.json.")
    if single and files[0].suffix.lower() == ".json":
        return _read_partition(files[0], subjects)
    test = _read_ids(files[-1], subjects)
    train = set(subjects) - test if single else _read_ids(files[0], subjects)
    return disjoint(train, test, ",".join(file.name for file in files))


def _read_ids(file: Path, subjects: Collection[str]) -> set[str]:
    """A name or a number on each line. Numbers may follow a heading, and get the data's leading zeros."""
    spellings = {whole_number(subject): subject for subject in subjects}
    names = {subject for subject in subjects if whole_number(subject) is None}
    digits, ids = max(map(len, subjects), default=0), set()
    rows = read_rows(file, lambda cells: not names.isdisjoint(cells))
    for line, cells in rows or read_table(
        file, lambda cells: any(whole_number(c) is not None for c in cells)
    ):
        entry = " ".join(filter(None, cells))
        if (number := whole_number(entry)) is None and entry not in names:
            raise GaitError(f"{file}, line {line}: the data has no {entry[:40]!r}. {_ONE_A_LINE}")
        ids.add(entry if number is None else spellings.get(number, f"{number:0{digits}d}"))
    if not ids:
        raise GaitError(f"{file} has no IDs. {_ONE_A_LINE}")
    return ids


def _plain(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


def _is_partition(file: Path) -> bool:
    if file.suffix.lower() != ".json" or not file.is_file() or file.stat().st_size > _LARGEST_PARTITION:
        return False
    try:
        return b"TRAIN_SET" in file.read_bytes()
    except PermissionError:
        return False


def _read_partition(file: Path, subjects: Collection[str]) -> Split:
    try:
        partition = json.loads(file.read_bytes()) if _is_partition(file) else {}
        train, test, probes = partition["TRAIN_SET"], partition["TEST_SET"], partition.get("PROBE_SET", [])
        if type(train) is list and all(isinstance(name, str) for name in train + test + probes):
            # OpenGait lists its folder of unlabelled walks as a person.
            people = [name for name in test if name != "probe" or name in subjects]
            return replace(disjoint(train, people, file.name), probes=frozenset(probes))
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise GaitError(
        f"{file} is not a valid partition. It needs TRAIN_SET and TEST_SET, each a list of quoted IDs."
    )
