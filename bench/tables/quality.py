"""The quality check of walks."""

from tables import Table, read

WALKERS = {
    "casia-a": "CASIA-A, 10 real people",
    "casia-c": "CASIA-C, 25 real people",
    "simulated": "120 simulated people, from 8 sides",
}


def quality() -> Table:
    return ["Masks", "Fine", "Poor", "Refused"], [
        [
            WALKERS.get(row["masks"], row["masks"].replace("_", " ").capitalize()),
            row["fine"],
            row["poor"],
            row["refused"],
        ]
        for row in read("quality")
    ]
