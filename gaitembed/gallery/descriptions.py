"""Soft biometrics, after Samangooei and Nixon: what a witness could say of someone adds to the gait score.

Each description that differs makes a person count as a little further away. That changes who comes first, and
what it takes to name them. Nobody counts as nearer, and the cohort keeps its true distances, so a description
that fits only one person does not make strangers stand out as that person.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from gaitembed.console import note
from gaitembed.database.contents import Contents
from gaitembed.database.names import folded
from gaitembed.errors import GaitError
from gaitembed.walks.table import Walk
from gaitembed.wording import listed

type Describe = Mapping[str, str | None]
"""For each manifest column, what is said of the walker. None takes it from each query's own column."""

CANDIDATES = 50
"""This many people, the closest by gait, are ordered again."""
_FURTHER = 1.1  # for each description that differs


@dataclass
class Descriptions:
    """Those of a gallery's people, each read when it is first asked for."""

    contents: Contents
    _columns: dict[str, dict[int, set[str]]] = field(default_factory=dict)

    def check(self, describe: Describe, walks: Sequence[Walk]) -> None:
        """Refuses a column that either side lacks, and notes a value that may be misspelt."""
        for key, value in describe.items():
            known = set[str]().union(*self._column(key).values())
            said = {_said(key, value, walk) for walk in walks} - {""}
            if walks and not said:
                raise GaitError(
                    f"the queries do not give the walker's {key}. Search with a manifest that has this "
                    f"column, or give a value, as in --describe {key}={min(known)}."
                )
            if unknown := sorted(said - known):
                note(f"Nobody enrolled has the {key} {listed(unknown)}. They have {listed(sorted(known))}.")

    def handicaps(self, describe: Describe, walks: Sequence[Walk], people: np.ndarray) -> np.ndarray:
        """(walks, candidates): how many times further each person counts. An empty cell never differs."""
        differing = np.zeros(people.shape, int)
        for key, value in describe.items():
            column = self._column(key)
            for row, walk in enumerate(walks):
                if said := _said(key, value, walk):
                    differing[row] += [said not in column.get(each, (said,)) for each in people[row].tolist()]
        return _FURTHER**differing

    def _column(self, key: str) -> dict[int, set[str]]:
        if key not in self._columns:
            values = defaultdict(set)
            for person, value in self.contents.cells(key):
                values[person].add(folded(value))
            if not values:
                raise GaitError(
                    f"nobody in {self.contents.path} is described by {key!r}. It has "
                    f"{listed(self.contents.columns(), 20) or 'no such columns'}. Enrolled walks keep their "
                    "first labels, so build a new gallery from a manifest with that column: "
                    "`gaitembed index MANIFEST --out NEW`."
                )
            self._columns[key] = values
        return self._columns[key]


def _said(key: str, value: str | None, walk: Walk) -> str:
    return folded(walk.extra.get(key, "") if value is None else value)
