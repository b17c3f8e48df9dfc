"""How often `search` names a stranger, and how often it names someone who is enrolled.

python bench/unknown.py CASIA_A CASIA_C KTH [--model M] [--tuned] [--simulated]
python bench/unknown.py CASIA_A CASIA_C KTH --calibrate MODEL.safetensors

Each data set is a folder or a store. Every row draws many galleries, and searches them for all the other
people too. `--tuned` adds fine-tuned models, and `--simulated` 10,000 simulated people, whose vectors stay
in runs/bench/. Each takes some minutes. With `--model`, the figures are only printed.
`--calibrate` measures a model's calibration on these people, and writes it into that file.
"""

import argparse
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, permutations
from pathlib import Path

import numpy as np
from common import Row, show, write

import gaitembed
from gaitembed.data.reader import read_clips
from gaitembed.data.store import prepare
from gaitembed.evaluation.calibration import fit_calibration
from gaitembed.gallery import Query, Result
from gaitembed.gallery.filming import angle_seen
from gaitembed.models import Matcher, save
from gaitembed.walks.table import Table, Track, Walk

GALLERIES, MIXED_GALLERIES = 40, 100  # for each part of a row, at least
SIMULATED, SIMULATED_SEARCHES = 10_000, 1000


@dataclass(frozen=True)
class Part:
    """One way to choose walks. A take is a walk's number among that person's walks in its scene."""

    enrolled: Sequence[str]
    """A scene for each person of the gallery."""
    searched: str
    enrolled_takes: Sequence[int] = range(9)
    searched_takes: Sequence[int] = range(9)
    as_track: bool = False
    """Each person's searched walks are pooled, as those of a video always are."""


def cases() -> Iterator[tuple[str, str, list[Part]]]:
    """A row's name, its data and its parts."""
    views, scenes, paces, apart = ("00", "45", "90"), ("d1", "d2", "d4"), ("fs", "fq", "fb"), ((0, 1), (2, 3))
    across = [pair for pair in permutations(views, 2) if "45" in pair]
    for people in 9, 3, 1:
        yield "Same view", "CASIA-A", [Part([view] * people, view, *apart) for view in views]
    yield "Same view, one walk each", "CASIA-A", [Part([view] * 9, view, [0], (2, 3)) for view in views]
    for people in 9, 3:
        yield (
            "Same view, walks pooled",
            "CASIA-A",
            [Part([view] * people, view, *apart, True) for view in views],
        )
    for people in 9, 3:
        yield "A view 45 degrees away", "CASIA-A", [Part([a] * people, b) for a, b in across]
    for few in 3, 1:
        parts = [Part([a] * (9 - few) + [b] * few, b, *apart) for a, b in permutations(views, 2)]
        yield f"Mixed, {few} from the query's view", "CASIA-A", parts
    for people in 10, 3, 1:
        yield "Another pace or a bag", "CASIA-C", [Part(["fn"] * people, pace) for pace in paces]
    for people in 10, 3:
        yield "Same scene", "KTH", [Part([scene] * people, scene, *apart) for scene in scenes]
    for people in 10, 3, 2, 1:
        yield "`d1` enrolled, `d2` and `d4` searched", "KTH", [Part(["d1"] * people, b) for b in scenes[1:]]
    yield "Any two scenes", "KTH", [Part([a] * 10, b) for a, b in permutations(scenes, 2)]
    parts = [Part([a] * 7 + [b] * 3, b, *apart) for a, b in permutations(scenes, 2)]
    yield "Mixed, 3 from the query's scene", "KTH", parts
    yield "Each enrolled in another scene", "KTH", [Part(scenes, scene, *apart) for scene in scenes]
    parts = [Part([scene] * 7 + ["d3"] * 3, "d3", *apart) for scene in scenes]
    yield "Mixed, 3 in the query's kind of clothes", "KTH", parts
    yield "Other clothes", "KTH", [Part([scene] * 3, "d3") for scene in scenes]


def labelled(table: Table) -> Table:
    """With the columns `scene`, `take` and `walk`, by which a search is narrowed to a drawn gallery.

    Its views become cameras' names, so that no verdict is helped by knowing an angle.
    """
    walks, takes = [], Counter[tuple[str, str]]()
    for number, walk in enumerate(table.walks):
        subject = Path(walk.path).parent.name if walk.track else walk.subject
        scene = (
            walk.view if table.layout == "casia-a" else re.findall(r"d\d|f[nsqb]", Path(walk.path).name)[0]
        )
        columns = {"scene": scene, "take": str(takes[subject, scene]), "walk": str(number)}
        takes[subject, scene] += 1
        walks.append(
            replace(
                walk,
                subject=subject,
                view=walk.view and f"camera {walk.view}",
                extra={**walk.extra, **columns},
            )
        )
    return table.with_rows(walks)


def real_tables(
    sources: Sequence[Path], folder: Path, model: Matcher, segmenter: str | None = None
) -> dict[str, Table]:
    """Through stores in `folder`, so that each video is read once."""
    return {
        data: labelled(
            prepare(gaitembed.open(source), folder / data, model.preprocessing, segmenter=segmenter).table
        )
        for data, source in zip(("CASIA-A", "CASIA-C", "KTH"), sources, strict=True)
    }


def chosen(walk: Walk, scene: str | None, takes: Sequence[int]) -> bool:
    return walk.extra["scene"] == scene and int(walk.extra["take"]) in takes


def draws(walks: Sequence[Walk], part: Part, galleries: int) -> Iterator[list[Walk]]:
    """The walks of each gallery. Everyone is enrolled about as often as anyone else."""
    having = (
        {walk.subject for walk in walks if chosen(walk, scene, part.enrolled_takes)}
        for scene in part.enrolled
    )
    people, random = sorted(set.intersection(*having)), np.random.default_rng(0)
    only_one_way = len(set(part.enrolled)) == 1 and len(part.enrolled) in (1, len(people) - 1)
    for _ in range(1 if only_one_way else -(-galleries // len(people))):
        order = random.permutation(people)
        for turn in range(len(people)):
            scenes = dict(zip(np.roll(order, turn), part.enrolled, strict=False))
            yield [walk for walk in walks if chosen(walk, scenes.get(walk.subject), part.enrolled_takes)]


def outcomes(queries: Sequence[Query], results: Sequence[Result], members: set[str]) -> Counter[str]:
    """A track counts once."""
    seen = Counter[str]()
    tracks = {
        query.walk.track_key or id(query): (query, result)
        for query, result in zip(queries, results, strict=True)
    }
    for query, result in tracks.values():
        who = "member" if query.walk.subject in members else "stranger"
        seen[who] += 1
        seen[f"{who} first"] += result.matches[0].subject == query.walk.subject
        if result.identity:
            seen[f"{who} named {'rightly' if result.identity == query.walk.subject else 'wrongly'}"] += 1
    return seen


class Trials:
    """All of a data set in one gallery, so that each walk is embedded once."""

    def __init__(self, path: Path, model: Matcher, table: Table) -> None:
        self.gallery = gaitembed.Gallery(path, model)
        self.gallery.add(table)
        self.walks, vectors = self.gallery.enrolled()
        angles = {
            clip.walk.extra["walk"]: angle_seen(clip.energy)
            for clip in read_clips(table, model.preprocessing, frames=False)
        }
        self._queries = [
            Query(walk, vector, angle=angles[walk.extra["walk"]])
            for walk, vector in zip(self.walks, vectors, strict=True)
        ]

    def queries(self, part: Part) -> list[Query]:
        def pooled(query: Query) -> Query:
            walk = replace(query.walk, track=Track(1, 1, 0, 0), source_fingerprint=query.walk.subject)
            return replace(query, walk=walk)

        return [
            pooled(query) if part.as_track or query.walk.track else query
            for query in self._queries
            if chosen(query.walk, part.searched, part.searched_takes)
        ]

    def outcomes(self, part: Part, enrolled: Sequence[Walk], rate: float) -> Counter[str]:
        queries, where = self.queries(part), {"walk": [walk.extra["walk"] for walk in enrolled]}
        results = self.gallery.search_embedded(queries, 1, where, rate)
        return outcomes(queries, results, {walk.subject for walk in enrolled})


def row(case: str, data: str, people: int, parts: Sequence[Counter[str]]) -> Row:
    seen = sum(parts, Counter[str]())
    return {
        "data": data,
        "gallery": case,
        "enrolled": people,
        "member_searches": seen["member"],
        "members_named": 100 * seen["member named rightly"] / seen["member"],
        "members_misnamed": 100 * seen["member named wrongly"] / seen["member"],
        "stranger_searches": seen["stranger"],
        "strangers_named": 100 * seen["stranger named wrongly"] / seen["stranger"],
        "in_the_worst_part": max(100 * part["stranger named wrongly"] / part["stranger"] for part in parts),
    }


def real_rows(trials: dict[str, Trials], rate: float) -> Iterator[Row]:
    for case, data, parts in cases():
        own, seen = trials[data], []
        for part in parts:
            galleries = draws(own.walks, part, MIXED_GALLERIES if len(set(part.enrolled)) > 1 else GALLERIES)
            seen.append(sum((own.outcomes(part, enrolled, rate) for enrolled in galleries), Counter[str]()))
        yield row(case, data, len(parts[0].enrolled), seen)


def tuned_rows(
    trials: dict[str, Trials], tables: dict[str, Table], model: str, paths: Iterator[Path], rate: float
) -> Iterator[Row]:
    """The same few galleries, before and after the model is fine-tuned on their walks."""
    for data, enrol, searched, runs in (
        ("CASIA-A", Part(["00"] * 4, "00", (0, 1), (2, 3)), ["00"], 5),
        ("CASIA-C", Part(["fn"] * 10, ""), ["fn", "fs", "fq", "fb"], 2),
        ("KTH", Part(["d1"] * 3, ""), ["d1", "d2", "d4"], 13),
    ):
        table = tables[data].select(lambda walk, scenes=searched: walk.extra["scene"] in scenes)
        before, after = Counter[str](), Counter[str]()
        galleries = list(draws(table.walks, enrol, 1))
        for enrolled in galleries[:: len(galleries) // runs][:runs]:
            run = gaitembed.train(
                "finetune", table.with_rows(enrolled), next(paths), [f"model.start_from={model}"]
            )
            tuned = Trials(next(paths), gaitembed.load(run.model), table)
            for part in (replace(enrol, searched=scene) for scene in searched[1:] or searched):
                before += trials[data].outcomes(part, enrolled, rate)
                after += tuned.outcomes(part, enrolled, rate)
        yield row("Before fine-tuning", data, len(enrol.enrolled), [before])
        yield row("After fine-tuning on the enrolled walks", data, len(enrol.enrolled), [after])


def simulated_row(path: Path, model: Matcher, rate: float) -> Row:
    from million import side_views

    first = side_views(model, SIMULATED + SIMULATED_SEARCHES, take=0)
    probes = np.concatenate([side_views(model, SIMULATED_SEARCHES // 2, take=1), first[SIMULATED:]])
    people = [*range(SIMULATED_SEARCHES // 2), *range(SIMULATED, len(first))]
    with gaitembed.Gallery(path, model) as gallery:
        gallery.add({"embeddings": first[:SIMULATED], "subject": np.arange(SIMULATED)})
        queries = gallery.embed({"embeddings": probes, "subject": people})
        seen = outcomes(queries, gallery.search_embedded(queries, 1, None, rate), set(gallery.subjects))
    return row("Same view, one walk each", "Simulated", SIMULATED, [seen])


def calibrate(path: Path, model: Matcher, tables: Sequence[Table]) -> None:
    described = [model.describe(table) for table in tables]
    walks = [replace(walk, view=walk.extra["scene"]) for each in described for walk in each.walks]
    vectors = np.concatenate([each.vectors for each in described])
    model.config = replace(model.config, calibration=fit_calibration(vectors, walks, model.distance))
    save(model, path)
    print(model.config.calibration)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", nargs=3, type=Path)
    parser.add_argument("--model")
    parser.add_argument("--calibrate", type=Path)
    parser.add_argument("--segmenter")
    parser.add_argument("--rate", type=float, default=0.05)
    parser.add_argument("--tuned", action="store_true")
    parser.add_argument("--simulated", action="store_true")
    options = parser.parse_args()
    model = gaitembed.load(options.calibrate or options.model)
    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder, str(number)) for number in count())
        tables = real_tables(options.sources, Path(folder), model, options.segmenter)
        if options.calibrate:
            calibrate(options.calibrate, model, list(tables.values()))
            return
        trials = {data: Trials(next(paths), model, table) for data, table in tables.items()}
        rows = list(real_rows(trials, options.rate))
        if options.tuned:
            rows += tuned_rows(trials, tables, options.model or "bundled", paths, options.rate)
        if options.simulated:
            rows.append(simulated_row(next(paths), model, options.rate))
    if options.model or options.rate != 0.05:
        show(rows)
    else:
        write("unknown", rows)


if __name__ == "__main__":
    main()
