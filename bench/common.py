"""What the benchmarks share: models by name, and results as small CSV files."""

import csv
from collections.abc import Sequence

from tables import RESULTS

import gaitembed
from gaitembed.models import Model

Row = dict[str, object]


def load(name: str) -> Model:
    return gaitembed.load(None if name == "bundled" else name)


def write(name: str, rows: Sequence[Row]) -> None:
    """To bench/results/, and to the terminal."""
    RESULTS.mkdir(exist_ok=True)
    out = RESULTS / f"{name}.csv"
    with out.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(
            {key: round(value, 1) if isinstance(value, float) else value for key, value in row.items()}
            for row in rows
        )
    print(out.read_text(), end="")
