"""OU-MVLP: 10,307 people from 14 views."""

from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from gaitembed.datasets.protocols import Protocol
from gaitembed.datasets.record import DataSet
from gaitembed.datasets.splits import disjoint, numbered
from gaitembed.errors import GaitError
from gaitembed.spreadsheets import read_rows, whole_number
from gaitembed.walks.table import Split


def _read_id_list(file: Path) -> Split:
    """Prose, a header, then a training ID and a test ID on each row; either may be missing."""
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
    return disjoint(*people, file.name)


def _numbered(cells: list[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if whole_number(cell) is not None]


def _named_columns(header: list[str]) -> list[int]:
    """Those of training and testing, if the header names each once."""
    columns = [
        column for half in ("train", "test") for column, name in enumerate(header) if half in name.lower()
    ]
    return columns if len(set(columns)) == len(columns) == 2 else []


_PROTOCOL = Protocol(
    "oumvlp",
    gallery=("01",),
    probes={"": ("00",)},
    views=tuple(f"{view:03d}" for view in (*range(0, 91, 15), *range(180, 271, 15))),
    people=numbered(train=range(1, 10306, 2), test=(*range(2, 10307, 2), 10307), spelling="{:05d}"),
)
_AS_IN_OPENGAIT = r"(?P<subject>\d{5})/(?P<sequence>0[01])/(?P<view>\d{3})"

DATA_SET = DataSet(
    "oumvlp",
    protocols=(_PROTOCOL, replace(_PROTOCOL, name="oumvlp-4view", views=("000", "030", "060", "090"))),
    frames=(r"Silhouette_(?P<view>\d{3})-(?P<sequence>0[01])/(?P<subject>\d{5})", _AS_IN_OPENGAIT),
    pickles=(_AS_IN_OPENGAIT,),
    geis=(r"(?P<view>\d{3})-(?P<sequence>0[01])/(?P<subject>\d{5})\.png",),
    lists={"id_list.csv": _read_id_list},
)
