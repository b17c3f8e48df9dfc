"""What bare `index` and `search` work on: the test people of the latest run."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from statistics import fmean

from gaitembed.data.listing import natural
from gaitembed.data.table import Table
from gaitembed.errors import GaitError
from gaitembed.evaluation import protocol_for
from gaitembed.evaluation.labels import view_difference
from gaitembed.evaluation.scoring import check_roles
from gaitembed.gallery import Gallery, Query, Result, open_table
from gaitembed.training.runs import Run, latest_run

_PROBES_AT_ONCE = 4096
_COLUMNS = ("Rank-1", "Named rightly", "Named wrongly", "Unknown", "Uncalibrated")
_COPY = 1e-4  # nearer than this, a gallery walk is the probe itself


@dataclass(frozen=True)
class HeldOut:
    run: Run
    enrolled: Table
    probes: Table

    @property
    def gallery(self) -> Path:
        return self.run.folder / "test.gallery"


@dataclass(frozen=True, slots=True)
class Trial:
    """One probe against the gallery of one view."""

    probe: Query
    view: str
    result: Result


def latest_test() -> HeldOut:
    run = latest_run()
    table = open_table(run.source)
    protocol = protocol_for(table, run.protocol)
    people = protocol.split(table).test
    if not people:
        raise GaitError(
            f"the run in {run.folder} has no test people. Name the walks to enrol, as in "
            f"`gaitembed index people/ --out office.gallery --model {run.folder}`."
        )
    walks = table.select(lambda walk: walk.subject in people).walks
    check_roles(walks, protocol)
    enrolled, probes = (replace(table, walks=tuple(compress(walks, role))) for role in protocol.roles(walks))
    return HeldOut(run, enrolled, probes)


def trials(gallery: Gallery, probes: Table, k: int, where: dict[str, str], rate: float) -> Iterator[Trial]:
    views = [where["view"]] if "view" in where else sorted(gallery.info()["views"], key=natural)
    queries = gallery.embed(probes)
    for view in views:
        for start in range(0, len(queries), _PROBES_AT_ONCE):
            some = queries[start : start + _PROBES_AT_ONCE]
            results = gallery.search_embedded(some, k, where | {"view": view}, rate)
            yield from (Trial(probe, view, result) for probe, result in zip(some, results, strict=True))


def summary(found: Iterable[Trial], people: int) -> str:
    """As in `eval`, a row is the mean over its view pairs, and a probe with no mate is a miss."""
    cells: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for trial in found:
        cells[trial.probe.walk.view, trial.view].update(["Searches", *_outcomes(trial)])
    rows: dict[float, list[Counter[str]]] = defaultdict(list)
    for views, cell in cells.items():
        difference = view_difference(*views)
        rows[math.inf if difference is None else difference].append(cell)
    table = [["View difference", "Searches", *_COLUMNS]]
    for difference, row in sorted(rows.items()):
        label = "other" if difference == math.inf else f"{difference:g}"
        shares = (fmean(100 * cell[column] / cell["Searches"] for cell in row) for column in _COLUMNS)
        table.append(
            [label, f"{sum(cell['Searches'] for cell in row):,}", *(f"{share:.2f}" for share in shares)]
        )
    lines = ["  ".join(map(str.rjust, row, map(len, table[0]))) for row in table]
    title = f"In percent. The gallery holds {people:,} people, so a guess has a rank-1 of {100 / people:.2f}."
    return "\n".join([title, "", *lines])


def _outcomes(trial: Trial) -> list[str]:
    result, subject = trial.result, trial.probe.walk.subject
    # A probe that finds a copy of itself has recognised nobody.
    hit = result.matches[0].subject == subject and result.matches[0].distance > _COPY
    verdict = {"match": "Named rightly" if hit else "Named wrongly"}.get(
        result.verdict, result.verdict.title()
    )
    return ["Rank-1", verdict] if hit else [verdict]
