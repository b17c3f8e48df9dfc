"""What `search --describe` adds on real people, and whether it names more strangers.

python bench/descriptions.py CASIA_A CASIA_C KTH

These data sets describe nobody, so each person is given three made-up descriptions at random, of two, three
and three values. Real ones would add less, since people of one sex and build also walk more alike.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
from common import Row, write
from unknown import GALLERIES, Trials, cases, draws, outcomes, real_tables

import gaitembed
from gaitembed.gallery import Query, Result
from gaitembed.walks.table import Table

VALUES = {"sex": 2, "age": 3, "build": 3}
UNIQUE = ("badge", "coat", "hat")  # everyone has a value of their own
CASES = ("Same view", "A view 45 degrees away", "`d1` enrolled, `d2` and `d4` searched", "Other clothes")
Said = dict[str, str]


def described(table: Table, random: np.random.Generator) -> Table:
    own = {
        subject: {key: str(random.integers(count)) for key, count in VALUES.items()}
        | dict.fromkeys(UNIQUE, subject)
        for subject in table.subjects
    }
    return table.with_rows(replace(walk, extra={**walk.extra, **own[walk.subject]}) for walk in table.walks)


def witnesses(query: Query, closest: Said | None, random: np.random.Generator) -> Iterator[tuple[str, Said]]:
    """What each kind of witness says. `closest` describes the person nearest to a stranger, by gait alone."""
    true = query.walk.extra

    def wrong_in(keys: Sequence[str]) -> Said:
        shifts = {key: random.integers(1, VALUES[key]) for key in keys}
        return {key: str((int(true[key]) + shifts.get(key, 0)) % count) for key, count in VALUES.items()}

    yield "All right", wrong_in([])
    yield "Each wrong one time in ten", wrong_in([key for key in VALUES if random.random() < 0.1])
    yield "Always one wrong", wrong_in([random.choice(list(VALUES))])
    yield "Strangers fit the closest person", {key: (closest or true)[key] for key in VALUES}
    yield "Strangers fit that person alone", {key: (closest or true)[key] for key in UNIQUE}


def searches(
    trials: Trials,
    queries: Sequence[Query],
    where: dict[str, list[str]],
    members: set[str],
    random: np.random.Generator,
) -> Iterator[tuple[str, list[Result]]]:
    plain = trials.gallery.search_embedded(queries, 1, where)
    yield "None", plain
    told = [
        dict(
            witnesses(query, None if query.walk.subject in members else dict(result.matches[0].extra), random)
        )
        for query, result in zip(queries, plain, strict=True)
    ]
    for kind, columns in told[0].items():
        asked = [
            replace(query, walk=replace(query.walk, extra=said[kind]))
            for query, said in zip(queries, told, strict=True)
        ]
        yield kind, trials.gallery.search_embedded(asked, 1, where, describe=dict.fromkeys(columns))


def rows(trials: dict[str, Trials], random: np.random.Generator) -> Iterator[Row]:
    """Each case of bench/unknown.py counts the same."""
    seen: dict[str, dict[object, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for case, data, parts in (each for each in cases() if each[0] in CASES):
        for part in parts:
            queries = trials[data].queries(part)
            for enrolled in draws(trials[data].walks, part, GALLERIES):
                where, members = (
                    {"walk": [walk.extra["walk"] for walk in enrolled]},
                    {walk.subject for walk in enrolled},
                )
                for kind, results in searches(trials[data], queries, where, members, random):
                    seen[kind][case, len(part.enrolled)] += outcomes(queries, results, members)
    for kind, by_case in seen.items():
        strangers = percents(by_case.values(), "stranger", "named wrongly")
        yield {
            "descriptions": kind,
            "cases": len(by_case),
            "members_first": fmean(percents(by_case.values(), "member", "first")),
            "members_named": fmean(percents(by_case.values(), "member", "named rightly")),
            "members_misnamed": fmean(percents(by_case.values(), "member", "named wrongly")),
            "strangers_named": fmean(strangers),
            "in_the_worst_case": max(strangers),
        }


def percents(counts: Iterable[Counter[str]], who: str, outcome: str) -> list[float]:
    return [100 * each[f"{who} {outcome}"] / each[who] for each in counts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", nargs=3, type=Path)
    model, random = gaitembed.load(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        tables = real_tables(parser.parse_args().sources, Path(folder), model)
        trials = {
            data: Trials(Path(folder, f"{data}.gallery"), model, described(tables[data], random))
            for data in ("CASIA-A", "KTH")
        }
        write("descriptions", list(rows(trials, random)))


if __name__ == "__main__":
    main()
