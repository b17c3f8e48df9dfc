"""OULP: about 4,000 people. Lists give each of its four views as a range of one walk's frames."""

import re
from dataclasses import replace
from pathlib import Path

from gaitembed.console import note
from gaitembed.datasets.protocols import Protocol
from gaitembed.datasets.record import DataSet
from gaitembed.errors import GaitError
from gaitembed.listing import contents
from gaitembed.spreadsheets import read_table, whole_number
from gaitembed.walks.table import Walk

_LIST = re.compile(r"IDList_OULP-C1V\d-A-(\d\d)_(?:Gallery|Probe)\.csv$", re.IGNORECASE)


def _cut_into_views(walks: list[Walk], root: Path) -> list[Walk]:
    """`root` holds Seq00 and Seq01. The lists are in a folder beside it, or in it."""
    lists = _find_lists(root)
    if not lists:
        note(f"No OULP-C1V*_SubjectIDList folder beside {root}: each walk is read whole, with no view.")
        return walks
    whole = {(walk.subject, walk.sequence): walk for walk in walks}
    views = {
        replace(whole[subject, sequence], view=view, span=span): None
        for file, view in lists
        for subject, sequence, span in read_ranges(file)
        if (subject, sequence) in whole
    }
    if not views:
        raise GaitError(
            f"the lists in {lists[0][0].parent} name none of these walks. Use this release's lists."
        )
    return list(views)


def _find_lists(root: Path) -> list[tuple[Path, str]]:
    release = root.name.partition("_")[0] if root.name.startswith("OULP-C1V") else ""
    for folder in (root, root.parent):
        folders, files = contents(folder)
        for inner in folders:
            if "subjectidlist" in Path(inner).name.lower():
                files += contents(inner)[1]
        lists = [
            (Path(file), match[1])
            for file in files
            if (match := _LIST.search(file)) and release in match[0].upper()
        ]
        if lists:
            return lists
    return []


def read_ranges(file: Path) -> list[tuple[str, str, tuple[int, int]]]:
    """Subject, sequence, and the first and last frame."""
    ranges = []
    for line, cells in read_table(file, lambda cells: len(cells) > 1 and whole_number(cells[0]) is not None):
        numbers = [number for number in map(whole_number, cells[:4]) if number is not None]
        if len(numbers) < 4 or numbers[1] > 1 or numbers[2] > numbers[3]:
            raise GaitError(
                f"{file}, line {line}: found {cells[:4]}. "
                "Write the ID, sequence (0 or 1), first frame and last frame as plain digits."
            )
        ranges.append((f"{numbers[0]:07d}", f"{numbers[1]:02d}", (numbers[2], numbers[3])))
    if not ranges:
        raise GaitError(f"{file} has no rows of ID, sequence, first frame, last frame. Copy it again.")
    return ranges


DATA_SET = DataSet(
    "oulp",
    protocols=(
        Protocol("oulp", gallery=("00",), probes={"": ("01",)}, views=("55", "65", "75", "85"), halved=True),
    ),
    frames=(r"Seq(?P<sequence>0[01])/(?P<subject>\d{7})",),
    relabel=_cut_into_views,
)
