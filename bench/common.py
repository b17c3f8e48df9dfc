"""What the benchmarks share: results as small CSV files."""

import csv
import sys
from collections.abc import Sequence
from typing import IO

from tables import RESULTS

Row = dict[str, object]


def show(rows: Sequence[Row], file: IO[str] | None = None) -> None:
    writer = csv.DictWriter(file or sys.stdout, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(
        {key: round(value, 1) if isinstance(value, float) else value for key, value in row.items()}
        for row in rows
    )


def write(name: str, rows: Sequence[Row]) -> None:
    """To bench/results/, and to the terminal."""
    RESULTS.mkdir(exist_ok=True)
    with (RESULTS / f"{name}.csv").open("w", newline="") as file:
        show(rows, file)
    show(rows)
