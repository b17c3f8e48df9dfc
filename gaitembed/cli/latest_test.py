"""What bare `index` and `search` work on: the test people of the latest run."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress, product
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gaitembed.errors import GaitError
from gaitembed.evaluation import protocol_for
from gaitembed.evaluation.results import summarise
from gaitembed.gallery import Gallery, Query, Result, open_table
from gaitembed.listing import natural
from gaitembed.report.tables import aligned, table_of
from gaitembed.training.runs import Run, latest_run
from gaitembed.walks.labels import view_difference
from gaitembed.walks.table import Table
from gaitembed.wording import counted

_PROBES_AT_ONCE = 4096
_EXAMPLES = 6
_HEADINGS = {
    "rank1": "Rank-1",
    "named_rightly": "Named rightly",
    "named_wrongly": "Named wrongly",
    "unknown": "Unknown",
    "uncalibrated": "Uncalibrated",
}


@dataclass(frozen=True)
class HeldOut:
    run: Run
    enrolled: Table
    probe_sets: dict[str, Table]

    @property
    def gallery(self) -> Path:
        return self.run.folder / "test.gallery"


@dataclass(frozen=True, slots=True)
class Trial:
    """One probe against the gallery of one view."""

    probe_set: str
    probe: Query
    view: str
    result: Result

    @property
    def labels(self) -> dict[str, str]:
        walk = self.probe.walk
        return {
            "subject": walk.subject,
            "view": walk.view,
            "probe_set": self.probe_set,
            "gallery_view": self.view,
        }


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
    enrolled, probe_sets = protocol.roles(walks)[0], defaultdict(lambda: np.zeros(len(walks), bool))
    for task in protocol.tasks(walks):
        probe_sets[task.probe_set][task.probes] = True

    def part(role: np.ndarray) -> Table:
        return table.with_rows(compress(walks, role))

    return HeldOut(run, part(enrolled), {name: part(role) for name, role in probe_sets.items() if role.any()})


def examples(test: HeldOut) -> HeldOut:
    """With a few probes of each set, spread evenly: a page cannot show them all."""
    each = math.ceil(_EXAMPLES / len(test.probe_sets))
    few = {
        name: table.with_rows(table.walks[:: math.ceil(len(table.walks) / each)])
        for name, table in test.probe_sets.items()
    }
    return replace(test, probe_sets=few)


def trials(
    gallery: Gallery, test: HeldOut, k: int, where: dict[str, str], rate: float, keep_energy: bool = False
) -> Iterator[Trial]:
    views = [where["view"]] if "view" in where else sorted(gallery.info()["views"], key=natural)
    for name, probes in test.probe_sets.items():
        queries = gallery.embed(probes, keep_energy)
        for view, start in product(views, range(0, len(queries), _PROBES_AT_ONCE)):
            some = queries[start : start + _PROBES_AT_ONCE]
            results = gallery.search_embedded(some, k, where | {"view": view}, rate)
            yield from (Trial(name, probe, view, result) for probe, result in zip(some, results, strict=True))


def summary(found: Iterable[Trial], people: int) -> str:
    """As in `eval`, each probe set has its table, and a probe with no mate is a miss."""
    tallies: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for trial in found:
        tallies[trial.probe_set, trial.probe.walk.view, trial.view].update(["searches", *_outcomes(trial)])
    probe_sets = defaultdict(list)
    for (name, probe_view, view), tally in tallies.items():
        shares = {outcome: 100 * tally[outcome] / tally["searches"] for outcome in _HEADINGS}
        difference = view_difference(probe_view, view)
        probe_sets[name].append(
            SimpleNamespace(
                probe_view=probe_view,
                view_difference=difference,
                kind="cross_view" * (difference != 0),
                **shares,
            )
        )
    searches = counted(sum(tally["searches"] for tally in tallies.values()), "search", "searches")
    title = (
        f"{searches}, in percent. The gallery holds {counted(people, 'person', 'people')}, "
        f"so a guess has a rank-1 of {100 / people:.2f}."
    )
    tables = (
        aligned(name and f"{name} probes", table_of(_HEADINGS, summarise(cells, _HEADINGS)))
        for name, cells in probe_sets.items()
    )
    return "\n\n".join([title, *tables])


def _outcomes(trial: Trial) -> list[str]:
    verdict, nearest = trial.result.verdict, trial.result.matches[0]
    # A probe that finds a copy of itself has recognised nobody.
    if nearest.subject == trial.probe.walk.subject and nearest.distance > 1e-4:
        return ["rank1", "named_rightly" if verdict == "match" else verdict]
    return ["named_wrongly" if verdict == "match" else verdict]
