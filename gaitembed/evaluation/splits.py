"""Who is trained on and who is tested, and the files that can say so."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gaitembed.errors import GaitError
from gaitembed.listing import natural
from gaitembed.spreadsheets import read_table, whole_number
from gaitembed.walks.table import Table, Walk


@dataclass(frozen=True)
class Split:
    train: frozenset[str]
    test: frozenset[str]


def numbered(train: Iterable[int], test: Iterable[int], digits: int) -> Split:
    return Split(*(frozenset(f"{number:0{digits}d}" for number in half) for half in (train, test)))


def halves(subjects: Iterable[str]) -> Split:
    """Every other person by name, so that both halves span the whole recording period."""
    ordered = sorted(subjects, key=natural)
    return Split(frozenset(ordered[0::2]), frozenset(ordered[1::2]))


def split_in_files(table: Table) -> Split | None:
    """The data's own ID list, partition or `split` column."""
    if table.train_subjects is not None or table.test_subjects is not None:
        return Split(table.train_subjects or frozenset(), table.test_subjects or frozenset())
    marked = {(walk.subject, choice(walk, "split", ("train", "test"))) for walk in table.walks}
    train, test = ({subject for subject, mark in marked if mark == half} for half in ("train", "test"))
    return _disjoint(train, test, "the manifest's split column") if train or test else None


def choice(walk: Walk, column: str, allowed: tuple[str, str]) -> str:
    """The walk's value in a manifest column that has two choices. Empty where it has none."""
    value = next((cell.strip().lower() for name, cell in walk.extra.items() if name.lower() == column), "")
    if value and value not in allowed:
        raise GaitError(
            f"the {column} of {walk.path} is {value!r}. "
            f"Write {' or '.join(allowed)}, or leave it empty to leave the walk out."
        )
    return value


def read_fold(lists: str, subjects: Iterable[str]) -> Split:
    """An OULP fold from `TRAIN,TEST`, or from `TEST` alone, which trains on all the other subjects."""
    if "," not in lists or Path(lists).is_file():
        test = _read_ids(lists)
        return Split(frozenset(subjects) - test, test)
    train_list, test_list = lists.split(",", 1)
    return _disjoint(_read_ids(train_list), _read_ids(test_list), f"the fold {lists}")


def _read_ids(name: str) -> frozenset[str]:
    path = Path(name.strip()).expanduser()
    if not path.is_file():
        raise GaitError(f"no ID list at {name!r}. Name a fold as oulp:TRAIN.txt,TEST.txt or oulp:TEST.txt.")
    ids = set()
    for line, cells in read_table(path, lambda cells: any(whole_number(cell) is not None for cell in cells)):
        entry = " ".join(filter(None, cells))
        if (number := whole_number(entry)) is None:
            raise GaitError(f"{path}, line {line}, is {entry[:40]!r}. Write one subject number a line.")
        ids.add(f"{number:07d}")
    if not ids:
        raise GaitError(f"{path} has no IDs. Write one subject number a line.")
    return frozenset(ids)


def _disjoint(train: Iterable[str], test: Iterable[str], origin: str) -> Split:
    split = Split(frozenset(train), frozenset(test))
    if both := split.train & split.test:
        raise GaitError(
            f"{origin} has {len(both)} of its people, such as {min(both)}, under both train and test. "
            "Put each person on one side."
        )
    return split
