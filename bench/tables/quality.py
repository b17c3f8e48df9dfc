"""The quality check of walks."""

from tables import Table, read

WALKERS = {
    "casia-a": "CASIA-A, 10 real people",
    "casia-c": "CASIA-C, 25 real people",
    "simulated": "120 simulated people, from 8 sides",
}


def quality() -> Table:
    rows, grades = read("quality"), ("fine", "poor", "refused")
    walkers = [[WALKERS[row["masks"]], *map(row.get, grades)] for row in rows if row["masks"] in WALKERS]
    others = (sum(int(row[grade]) for row in rows if row["masks"] not in WALKERS) for grade in grades)
    return ["Masks", "Fine", "Poor", "Refused"], [*walkers, ["Drawn objects and incomplete walkers", *others]]
