"""Ranked people and a verdict for each track, over all of a gallery or the part that a filter leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from gaitembed.database.contents import Contents, Rows, Where
from gaitembed.database.names import tidy
from gaitembed.errors import GaitError
from gaitembed.evaluation.calibration import COHORT, angle_of
from gaitembed.gallery.cache import open_index
from gaitembed.gallery.descriptions import CANDIDATES, Describe, Descriptions
from gaitembed.gallery.filming import Filming, angle_seen, common_angle
from gaitembed.gallery.held_model import HeldModel
from gaitembed.gallery.impostors import Impostors
from gaitembed.gallery.ranking import Ranker, Ranking
from gaitembed.gallery.results import Match, Query, Result, Verdict
from gaitembed.gallery.templates import pooled
from gaitembed.gallery.verdict import Rule, Weighed, why_uncalibrated, why_unknown
from gaitembed.walks.table import Walk
from gaitembed.wording import listed

IMPOSTORS = "impostors-1"
"""Their name in the file's cache."""

_OTHER_KIND = (
    "Energy images and silhouette sequences give distances on different scales. Search with the kind that "
    "was enrolled."
)


class Answer(NamedTuple):
    """For one track."""

    verdict: Verdict
    reason: str | None
    chance: float | None = None
    slack: float = 0

    def result(self, walk: Walk, matches: list[Match], rate: float) -> Result:
        return Result(
            walk.path,
            self.verdict,
            matches[0].subject if self.verdict == "match" else None,
            matches,
            None if self.chance is None else max(0.0, matches[0].distance + self.slack),
            rate,
            self.reason,
            walk.span,
            walk.track.number if walk.track else None,
            (walk.track.start, walk.track.end) if walk.track else None,
            self.chance,
        )


class Searcher:
    """Valid until the gallery is next written to. Use it inside a transaction."""

    def __init__(self, contents: Contents, held: HeldModel, where: Where) -> None:
        if not contents.size():
            raise GaitError(f"{contents.path} is empty. Add walks to it with `gaitembed index`.")
        self.where, self.revision = where, contents.revision()
        self._contents, self._gei_only = contents, contents.is_gei_only()
        self._descriptions = Descriptions(contents)
        index = open_index(contents, _narrow(contents, where) if where else None, held.gpu)
        self.ranker = Ranker(index, held.own_distance)
        self.people = len(np.unique(index.rows.people)) if where else contents.population()
        cached = None if where else contents.cached(IMPOSTORS)
        self.impostors = (
            Impostors(**{key: value.item() for key, value in cached.items()})
            if cached
            else Impostors.measure(self.ranker, contents.trained_people())
        )
        self.rule = Rule.of(self.people, None if self._gei_only else held.calibration, self.impostors)
        if where and not self.rule:  # a part that is too small borrows what the whole gallery knows
            self.impostors = Searcher(contents, held, {}).impostors
            self.rule = Rule.of(self.people, None, self.impostors)

    def keep_impostors(self) -> None:
        """In the file, for the next process."""
        self._contents.cache(IMPOSTORS, {key: np.array(each) for key, each in asdict(self.impostors).items()})

    @property
    def why_uncalibrated(self) -> str | None:
        return None if self.rule else why_uncalibrated(self._contents.population(), self.impostors)

    def search(self, queries: Sequence[Query], k: int, rate: float, describe: Describe) -> list[Result]:
        self._descriptions.check(describe, [query.walk for query in queries])
        if not queries:
            return []
        numbers = _tracks_of(queries)
        tracks = [[queries[number] for number in track] for track in numbers]
        ranking, handicaps = self._rank(tracks, max(k, 1 + COHORT), describe)
        walks, results = self.walks_at(ranking.positions), {}
        answers = self._answers(tracks, ranking, handicaps, walks, rate)
        shown = self._matches(ranking.positions[:, :k], ranking.nearest[:, :k], walks)
        for row, (track, answer) in enumerate(zip(tracks, answers, strict=True)):
            people = self.ranker.index.rows.people[ranking.positions[row, :k]] if len(track) > 1 else None
            matches = [shown[row]] if people is None else self._nearest_walks(track, people.tolist())
            for number, query, own in zip(numbers[row], track, matches, strict=True):
                results[number] = answer.result(query.walk, own, rate)
        return [results[number] for number in range(len(queries))]

    def verify(self, subject: str, queries: Sequence[Query], rate: float, describe: Describe) -> list[Result]:
        """Everyone is searched, since comparing one person would let an impostor try each name in turn."""
        name = next(each for each in self._contents.spellings(subject) if tidy(each) == tidy(subject))
        claims = self._nearest_walks(queries, [int(self._contents.rows({"subject": name}).people[0])])
        results = []
        for result, claim in zip(self.search(queries, 1, rate, describe), claims, strict=True):
            if result.threshold is not None and tidy(result.matches[0].subject) != tidy(name):
                result = replace(
                    result,
                    verdict="unknown",
                    identity=None,
                    threshold=min(result.threshold, claim[0].distance),
                    reason="Another enrolled person is closer.",
                    false_match_chance=1.0,
                )
            results.append(replace(result, matches=claim))
        return results

    def walks_at(self, positions: np.ndarray) -> dict[int, Walk]:
        """By position."""
        ids = self.ranker.index.rows.ids[positions.ravel()].tolist()
        walks = self._contents.walks(set(ids))
        return dict(zip(positions.ravel().tolist(), map(walks.__getitem__, ids), strict=True))

    def weigh(self, rule: Rule, ranking: Ranking, walks: dict[int, Walk], angles: Sequence[float]) -> Weighed:
        """`walks` are those of the ranking, and `angles` those of its probes."""
        closest = ranking.positions[:, : 1 + COHORT]

        def filming(rows: np.ndarray) -> Filming:
            positions = closest[rows].ravel()
            ids = self.ranker.index.rows.ids[positions].tolist()
            seen = {walk_id: angle_seen(gei) for walk_id, gei in self._contents.geis(ids)}
            labelled = [angle_of(walks[position].view) for position in positions.tolist()]
            both = np.array([[seen.get(walk_id, np.nan) for walk_id in ids], labelled], float)
            return Filming(*both.reshape(2, len(rows), closest.shape[1]))

        distances = ranking.pooled[:, : 1 + COHORT].astype(float)
        return rule.weigh(
            distances, np.array(angles), filming, lambda rows: self.ranker.spread(closest[rows])
        )

    def _rank(
        self, tracks: Sequence[Sequence[Query]], k: int, describe: Describe
    ) -> tuple[Ranking, np.ndarray]:
        """With how many times further each track's first person counts, for descriptions that differ."""
        probes = np.array(
            [track[0].vector if len(track) == 1 else _pooled(track) for track in tracks], np.float32
        )
        ranking = self.ranker.closest_people(probes, min(max(k, CANDIDATES if describe else 0), self.people))
        if not describe:
            return ranking, np.ones(len(tracks))
        people = self.ranker.index.rows.people[ranking.positions]
        handicaps = self._descriptions.handicaps(describe, [track[0].walk for track in tracks], people)
        fused = ranking.pooled * handicaps
        fused[:, CANDIDATES:] = np.inf  # so that k does not change a verdict
        order = fused.argsort(stable=True)[:, :k]
        return ranking.in_order(order), handicaps[np.arange(len(tracks)), order[:, 0]]

    def _answers(
        self,
        tracks: Sequence[Sequence[Query]],
        ranking: Ranking,
        handicaps: np.ndarray,
        walks: dict[int, Walk],
        rate: float,
    ) -> Iterator[Answer]:
        if not self.rule:
            yield from [Answer("uncalibrated", self.why_uncalibrated)] * len(tracks)
            return
        angles = [common_angle([query.angle for query in track]) for track in tracks]
        weighed = self.weigh(self.rule, ranking, walks, angles)
        weighed = weighed._replace(cohorts=weighed.cohorts / handicaps)
        columns = weighed.chances(), weighed.slack(rate), ranking.positions[:, :2], ranking.pooled[:, :2]
        for track, handicap, chance, slack, positions, distances in zip(
            tracks, *(each.tolist() for each in (handicaps, *columns)), strict=True
        ):
            if track[0].gei_only != self._gei_only:
                yield Answer("uncalibrated", _OTHER_KIND)
            elif slack > 0:
                yield Answer("match", None, chance, slack)
            else:
                names = [walks[position].subject for position in positions]
                reason = why_unknown(names, distances, len(track), chance, rate, misdescribed=handicap > 1)
                yield Answer("unknown", reason, chance, slack)

    def _nearest_walks(self, queries: Sequence[Query], people: list[int]) -> list[list[Match]]:
        """For each query, each of these people by their walk that is nearest to it."""
        probes = np.array([query.vector for query in queries], np.float32)
        found = [self.ranker.nearest_walks(probes, person) for person in people]
        positions, distances = (np.stack(column, 1) for column in zip(*found, strict=True))
        return self._matches(positions, distances, self.walks_at(positions))

    def _matches(
        self, positions: np.ndarray, distances: np.ndarray, walks: dict[int, Walk]
    ) -> list[list[Match]]:
        def match(position: int, distance: float, walk_id: int) -> Match:
            walk = walks[position]
            return Match(
                walk.subject, distance, walk.path, walk.view, walk.sequence, walk.span, walk.extra, walk_id
            )

        columns = positions.tolist(), distances.tolist(), self.ranker.index.rows.ids[positions].tolist()
        return [list(map(match, *row)) for row in zip(*columns, strict=True)]


def _pooled(track: Sequence[Query]) -> np.ndarray:
    return pooled(np.array([query.vector for query in track]), np.array([len(track)]))[0]


def _tracks_of(queries: Sequence[Query]) -> list[list[int]]:
    """The numbers of the queries that show one person in one recording. Any other walk stands alone."""
    tracks: dict[object, list[int]] = {}
    for number, query in enumerate(queries):
        tracks.setdefault(query.walk.track_key or number, []).append(number)
    return list(tracks.values())


def _narrow(contents: Contents, where: Where) -> Rows:
    allowed: dict[str, list] = {
        key: [*each] if isinstance(each, list | tuple) else [each] for key, each in where.items()
    }
    if not all(isinstance(value, str) for values in allowed.values() for value in values):
        raise GaitError(f"labels are text, so give each value of {dict(where)} as a string.")
    if "subject" in allowed:
        allowed["subject"] = [*allowed["subject"], *map(tidy, allowed["subject"])]
    rows = contents.rows(allowed)
    if not len(rows.ids):
        wanted = " and ".join(f"{key}={value!r}" for key, value in where.items())
        raise GaitError(f"no walk in {contents.path} has {wanted}. {_choices(contents, allowed)}")
    return rows


def _choices(contents: Contents, allowed: Where) -> str:
    """What to ask for instead, where no walk meets these conditions."""
    keys = contents.keys()
    for key, wanted in allowed.items():
        if key not in keys:
            return f"Use one of its keys: {listed(keys, 20)}."
        if not (values := contents.values(key)):
            return f"No walk has a {key}, so leave that condition out."
        if set(values).isdisjoint(wanted):
            return f"Values are compared as exact text. For {key}, use one of: {listed(values, 20)}."
    return "All the conditions must hold for one walk, so leave one out."
