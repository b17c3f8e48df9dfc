"""The docs' measured tables, a module for each topic. bench/publish.py puts them in place.

A table is a function without arguments that returns its header and its rows. The modules import nothing
heavy, since the tests run them all.
"""

import csv
from collections.abc import Sequence
from pathlib import Path

RESULTS = Path(__file__).parents[1] / "results"
Table = tuple[Sequence[str], Sequence[Sequence[object]]]


def read(name: str) -> list[dict[str, str]]:
    """The rows of bench/results/NAME.csv."""
    with (RESULTS / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))
