"""What bare `index` and `search` work on: the test people of the latest run."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import click

from gaitembed.cli.gallery_output import announce_search, as_json_line
from gaitembed.data.reader import read_clips
from gaitembed.data.sources import open_source
from gaitembed.datasets import Protocol, Task, protocol_for
from gaitembed.errors import GaitError
from gaitembed.evaluation import score
from gaitembed.evaluation.matching import COPY_DISTANCE
from gaitembed.gallery import Gallery, Query, Result
from gaitembed.report import write_search_report
from gaitembed.report.formats import as_text
from gaitembed.report.tables import of_searches
from gaitembed.training.runs import Run, latest_run
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Table, Walk
from gaitembed.wording import counted

_EXAMPLES = 6


@dataclass(frozen=True)
class HeldOut:
    """A run's test people, divided as its protocol says."""

    run: Run
    protocol: Protocol
    enrolled: Table
    probes: Table

    @property
    def gallery(self) -> Path:
        return self.run.folder / "test.gallery"


def latest_test() -> HeldOut:
    run = latest_run()
    table = open_source(run.source)
    protocol = protocol_for(table, run.protocol)
    people = protocol.split(table).test
    if not people:
        raise GaitError(
            f"the run in {run.folder} has no test people. Name the walks to enrol, as in "
            f"`gaitembed index people/ --out office.gallery --model {run.folder}`."
        )
    table = table.select(lambda row: row.subject in people)
    if table.recordings:  # roles go to walks, which only reading finds
        table = table.with_rows(clip.walk for clip in read_clips(table, Preprocessing(), frames=False))
    protocol.tasks(table.walks)
    enrolled, probes = (table.with_rows(compress(table.walks, role)) for role in protocol.roles(table.walks))
    return HeldOut(run, protocol, enrolled, probes)


def search(
    k: int, where: dict[str, str], rate: float, as_json: bool, report: Path | None, device: str | None
) -> None:
    """Searches the gallery once for each task of the protocol. The evaluator gives the rank-1."""
    test = latest_test()
    if not test.gallery.exists():
        raise GaitError(f"the run in {test.run.folder} has no gallery yet. Run `gaitembed index` first.")
    with Gallery(test.gallery, device=device) as gallery:
        announce_search(gallery, f"{counted(len(test.probes.rows), 'probe')} of {test.probes.root}")
        enrolled, vectors = gallery.enrolled(where)

        def searches(queries: Sequence[Query]) -> Iterator[tuple[Task, list[Query], list[Result]]]:
            walks, rows = _together(enrolled, queries)
            tasks = (task for task in test.protocol.tasks(walks) if len(task.probes) and len(task.gallery))
            # Tasks with the same gallery follow each other, so that it is indexed once.
            for task in sorted(tasks, key=lambda task: task.gallery[0]):
                if own := [rows[row] for row in task.probes if row in rows]:
                    within = _within(task, walks, test.protocol) | where
                    yield task, own, gallery.search_embedded(own, k, within, rate)

        queries = gallery.embed(test.probes)
        if as_json:
            _print_lines(searches(queries))
        else:
            verdicts = {
                (task.probe_set, task.probe_view, task.gallery_view): Counter(map(_outcome, own, results))
                for task, own, results in searches(queries)
            }
            walks, rows = _together(enrolled, queries)
            features = [*vectors, *(rows[row].vector for row in range(len(enrolled), len(walks)))]
            evaluation = score(walks, features, test.protocol, distance=gallery.model.distance)
            click.echo(as_text(of_searches(evaluation, verdicts)))
        if report:
            few = test.probes.rows[:: math.ceil(len(test.probes.rows) / _EXAMPLES)]  # a page cannot show all
            shown = list(searches(gallery.embed(test.probes.with_rows(few), keep_energy=True)))
            write_search_report(
                report,
                gallery,
                [query for _, own, _ in shown for query in own],
                [result for *_, results in shown for result in results],
            )


def _together(enrolled: Sequence[Walk], queries: Sequence[Query]) -> tuple[list[Walk], Mapping[int, Query]]:
    """One list for the protocol, and the query at each place in it. A walk may be on both sides."""

    def marked(walk: Walk, role: str) -> Walk:
        columns = {name: cell for name, cell in walk.extra.items() if name.lower() != "role"}
        return replace(walk, extra=columns | {"role": role})

    walks, rows = [marked(walk, "gallery") for walk in enrolled], {}
    places = {(walk.path, walk.span, walk.subject): row for row, walk in enumerate(enrolled) if walk.path}
    for query in queries:
        row = places.get((query.walk.path, query.walk.span, query.walk.subject), len(walks))
        rows[row] = query
        if row == len(walks):
            walks.append(marked(query.walk, "probe"))
    return walks, rows


def _within(task: Task, walks: Sequence[Walk], protocol: Protocol) -> dict[str, Any]:
    """The task's gallery, as a search's `where`."""
    within: dict[str, Any] = {} if task.pooled else {"view": walks[task.gallery[0]].view}
    if protocol.galleries:
        within["sequence"] = sorted({walks[row].sequence for row in task.gallery})
    return within


def _print_lines(searches: Iterator[tuple[Task, list[Query], list[Result]]]) -> None:
    """A probe that is in several sets has one line for each gallery, under the first of them."""
    printed: dict[bytes, set[int]] = defaultdict(set)
    for task, queries, results in searches:
        done = printed[task.gallery.tobytes()]
        for query, result in zip(queries, results, strict=True):
            if id(query) not in done:
                done.add(id(query))
                labels = {"subject": query.walk.subject, "view": query.walk.view}
                click.echo(
                    as_json_line(result, **labels, probe_set=task.probe_set, gallery_view=task.gallery_view)
                )


def _outcome(query: Query, result: Result) -> str:
    if result.verdict != "match":
        return result.verdict
    # A probe that finds a copy of itself has recognised nobody.
    rightly = result.identity == query.walk.subject and result.matches[0].distance > COPY_DISTANCE
    return "named_rightly" if rightly else "named_wrongly"
