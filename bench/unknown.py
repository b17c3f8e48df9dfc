"""How often `search` names a stranger, and how often it recognises someone enrolled.

python bench/unknown.py CASIA_A [--model M] [--tuned]

Real people are left out in turn. Simulated ones come in sets of ten enrolled and thirty strangers.
`--tuned` adds galleries whose model was fine-tuned on the people in them, which takes some minutes.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from common import Row, write

import gaitembed
from gaitembed.data.sources import open_source
from gaitembed.data.store import prepare
from gaitembed.gallery import Query
from gaitembed.models import Model
from gaitembed.simulation.datasets import synthesize
from gaitembed.walks.table import Table, Walk

Choice = Callable[[Walk], bool]


def walks(sequences: str, *views: str) -> Choice:
    return lambda walk: walk.sequence in sequences and (not views or walk.view in views)


SIMULATED = 200
VIEWS = ("00", "45", "90")
# Which walks are enrolled, and which are searched with.
CASES: dict[str, list[tuple[Choice, Choice]]] = {
    "two walks in each of three views": [(walks("12"), walks("34"))],
    "two walks in one view": [(walks("12", view), walks("34", view)) for view in VIEWS],
    "one walk each": [(walks("1", view), walks("34", view)) for view in VIEWS],
    "a view that the gallery lacks": [
        (walks("12", *set(VIEWS) - {view}), walks("34", view)) for view in VIEWS
    ],
}
TUNED = "fine-tuned on the enrolled walks"


class Trials:
    def __init__(self, model: Model, name: str, scratch: Path) -> None:
        self.model, self.name = model, name
        self.paths = (scratch / str(number) for number in count())
        self.queries: dict[str, Query] = {}  # embedded once, for every gallery of the untuned model

    def tuned_on(self, table: Table) -> Model:
        store = prepare(table, next(self.paths), self.model.preprocessing)
        run = gaitembed.train("finetune", store.path, next(self.paths), [f"model.start_from={self.name}"])
        return gaitembed.load(run.model)

    def outcomes(self, enrolled: Table, searched: Table, tuned: bool) -> Iterator[str]:
        known = {} if tuned else self.queries
        members = set(enrolled.subjects)
        with gaitembed.Gallery(next(self.paths), self.tuned_on(enrolled) if tuned else self.model) as gallery:
            gallery.add(enrolled)
            if (new := searched.select(lambda walk: walk.path not in known)).walks:
                known.update((query.walk.path, query) for query in gallery.embed(new))
            results = gallery.search_embedded([known[walk.path] for walk in searched.walks], k=1)
        for walk, result in zip(searched.walks, results, strict=True):
            who = "member" if walk.subject in members else "stranger"
            yield who
            if result.identity:
                yield f"{who} named {'rightly' if result.identity == walk.subject else 'wrongly'}"

    def row(self, table: Table, sets: list[tuple[set[str], set[str]]], case: str) -> Row:
        """`sets` are of the people enrolled, and of all who are searched for."""
        seen = Counter[str]()
        for members, everyone in sets:
            for to_enrol, to_search in CASES.get(case, next(iter(CASES.values()))):
                enrolled = of_people(table, members).select(to_enrol)
                seen.update(
                    self.outcomes(enrolled, of_people(table, everyone).select(to_search), case == TUNED)
                )
        return {
            "data": "simulated" if table.simulated else "real",
            "gallery": case,
            "enrolled": len(sets[0][0]),
            "stranger_searches": seen["stranger"],
            "strangers_named": 100 * seen["stranger named wrongly"] / seen["stranger"],
            "members_recognised": 100 * seen["member named rightly"] / seen["member"],
            "members_misnamed": 100 * seen["member named wrongly"] / seen["member"],
        }


def of_people(table: Table, people: set[str]) -> Table:
    return table.select(lambda walk: walk.subject in people)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("casia_a", type=Path)
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--tuned", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trials = Trials(gaitembed.load(options.model), options.model, Path(folder))
        synthesize(Path(folder, "simulated"), SIMULATED, "casia-a", frames=30)
        real, simulated = (
            prepare(open_source(source), next(trials.paths), trials.model.preprocessing).table
            for source in (options.casia_a, Path(folder, "simulated"))
        )
        people, made = set(real.subjects), simulated.subjects
        in_turn = [(people - {stranger}, people) for stranger in real.subjects]
        around = made + made
        in_sets = [
            (set(made[first : first + 10]), set(around[first : first + 40]))
            for first in range(0, SIMULATED, 10)
        ]
        rows = [
            trials.row(table, sets, case)
            for table, sets in ((real, in_turn), (simulated, in_sets))
            for case in [*CASES, *[TUNED] * options.tuned]
        ]
    write("unknown", rows)


if __name__ == "__main__":
    main()
