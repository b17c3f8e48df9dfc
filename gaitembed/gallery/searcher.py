"""Ranked people and a verdict for each track, over all of a gallery or the part that a filter leaves."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from gaitembed.database.contents import Contents, Rows, Where
from gaitembed.database.names import tidy
from gaitembed.errors import GaitError
from gaitembed.evaluation.calibration import (
    COHORT,
    are_across,
    chance_of,
    cohort_distance,
    score_needed,
    score_of,
)
from gaitembed.gallery.cache import open_index
from gaitembed.gallery.held_model import HeldModel
from gaitembed.gallery.impostors import Impostors
from gaitembed.gallery.ranking import Ranker, Ranking
from gaitembed.gallery.results import Match, Query, Result, Verdict
from gaitembed.gallery.templates import pooled
from gaitembed.gallery.verdict import Filming, Rule, why_uncalibrated, why_unknown
from gaitembed.walks.table import Walk

IMPOSTORS = "impostors-1"
"""Their name in the file's cache."""

_OTHER_KIND = "Energy images and silhouette sequences give distances on different scales."


class Weighed(NamedTuple):
    """For each probe."""

    chances: np.ndarray
    """That a stranger comes as close as the closest person."""
    cohorts: np.ndarray
    margins: np.ndarray


class Searcher:
    """Valid until the gallery is next written to. Use it inside a transaction."""

    def __init__(self, contents: Contents, held: HeldModel, where: Where) -> None:
        if not contents.size():
            raise GaitError("the gallery is empty. Add walks to it with `gaitembed index`.")
        self.where, self.revision = where, contents.revision()
        self._contents, self._gei_only = contents, contents.is_gei_only()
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
        self._filming = cache(lambda walk_id, view: Filming.of(view, contents.gei(walk_id)))

    def keep_impostors(self) -> None:
        """In the file, for the next process."""
        self._contents.cache(IMPOSTORS, {key: np.array(each) for key, each in asdict(self.impostors).items()})

    @property
    def why_uncalibrated(self) -> str | None:
        return None if self.rule else why_uncalibrated(self._contents.population(), self.impostors)

    def search(self, queries: Sequence[Query], k: int, rate: float) -> list[Result]:
        tracks, results = tracks_of(queries), {}
        if not tracks:
            return []
        vectors = np.array([queries[number].vector for track in tracks for number in track], np.float32)
        counts = np.array([len(track) for track in tracks])
        probes = np.where(counts[:, None] > 1, pooled(vectors, counts), vectors[counts.cumsum() - 1])
        ranking = self.ranker.closest_people(probes, min(max(k, 1 + COHORT), self.people))
        walks = self.walks_at(ranking.positions)
        if self.rule:
            weighed = self.weigh(self.rule, ranking, walks, [queries[track[0]].walk.view for track in tracks])
            # How much further the closest person could be, and still be named.
            slack = weighed.cohorts * np.exp(-score_needed(rate, weighed.margins)) - ranking.pooled[:, 0]
        for row, track in enumerate(tracks):
            own, people = [queries[number] for number in track], ranking.positions[row]
            verdict: Verdict = "uncalibrated"
            chance, reason = None, self.why_uncalibrated
            if own[0].gei_only != self._gei_only:
                reason = _OTHER_KIND
            elif self.rule:
                verdict, chance = "match" if slack[row] > 0 else "unknown", float(weighed.chances[row])
                if verdict == "unknown":
                    names = [walks[position].subject for position in people[:2].tolist()]
                    reason = why_unknown(names, ranking.pooled[row].tolist(), len(track), chance, rate)
            listed = (
                [self._matches(people[:k], ranking.nearest[row, :k], walks)]
                if len(track) == 1
                else self._nearest_walks(own, self.ranker.index.rows.people[people[:k]].tolist())
            )
            for number, query, matches in zip(track, own, listed, strict=True):
                walk = query.walk
                results[number] = Result(
                    walk.path,
                    verdict,
                    matches[0].subject if verdict == "match" else None,
                    matches,
                    None if chance is None else max(0.0, matches[0].distance + float(slack[row])),
                    rate,
                    reason,
                    walk.span,
                    walk.track and walk.track.number,
                    walk.track and (walk.track.start, walk.track.end),
                    chance,
                )
        return [results[number] for number in range(len(queries))]

    def verify(self, subject: str, queries: Sequence[Query], rate: float) -> list[Result]:
        """Everyone is searched, since comparing one person would let an impostor try each name in turn."""
        name = next(each for each in self._contents.spellings(subject) if tidy(each) == tidy(subject))
        claims = self._nearest_walks(queries, [int(self._contents.rows({"subject": name}).people[0])])
        results = []
        for result, claim in zip(self.search(queries, 1, rate), claims, strict=True):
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
        positions = np.unique(positions)
        ids = self.ranker.index.rows.ids[positions].tolist()
        return dict(zip(positions.tolist(), map(self._contents.walks(ids).__getitem__, ids), strict=True))

    def weigh(self, rule: Rule, ranking: Ranking, walks: dict[int, Walk], views: Sequence[str]) -> Weighed:
        """`walks` are those of the ranking, and `views` those of its probes."""
        distances, ids = ranking.pooled[:, : 1 + COHORT].astype(float), self.ranker.index.rows.ids
        cohorts = cohort_distance(distances, rule.calibration.typical)
        margins = np.full(len(cohorts), self.impostors.margin, float)
        for row in np.flatnonzero(~rule.is_crowded(cohorts)):
            closest, *cohort = (
                self._filming(int(ids[position]), walks[position].view)
                for position in ranking.positions[row, : 1 + COHORT].tolist()
            )
            across = all(are_across(views[row], each.view) for each in (closest, *cohort))
            cohorts[row], margins[row] = rule.cautious(
                distances[row], [*map(closest.is_like, cohort)], across
            )
        return Weighed(chance_of(score_of(distances[:, 0], cohorts), margins), cohorts, margins)

    def _nearest_walks(self, queries: Sequence[Query], people: list[int]) -> list[list[Match]]:
        """For each query, each of these people by their walk that is nearest to it."""
        probes = np.array([query.vector for query in queries], np.float32)
        found = [self.ranker.nearest_walks(probes, person) for person in people]
        positions, distances = (np.stack(column, 1) for column in zip(*found, strict=True))
        walks = self.walks_at(positions)
        return [self._matches(*row, walks) for row in zip(positions, distances, strict=True)]

    def _matches(self, positions: np.ndarray, distances: np.ndarray, walks: dict[int, Walk]) -> list[Match]:
        ids = self.ranker.index.rows.ids[positions].tolist()
        return [
            Match(walk.subject, distance, walk.path, walk.view, walk.sequence, walk.span, walk.extra, walk_id)
            for walk, distance, walk_id in zip(
                map(walks.__getitem__, positions.tolist()), distances.tolist(), ids, strict=True
            )
        ]


def tracks_of(queries: Sequence[Query]) -> list[list[int]]:
    """The numbers of the queries that show one person in one recording. Any other walk stands alone."""
    tracks: dict[object, list[int]] = {}
    for number, query in enumerate(queries):
        tracks.setdefault(query.walk.track_key or number, []).append(number)
    return list(tracks.values())


def _narrow(contents: Contents, where: Where) -> Rows:
    allowed = {key: value if isinstance(value, list | tuple) else [value] for key, value in where.items()}
    if not all(isinstance(value, str) for values in allowed.values() for value in values):
        raise GaitError(f"labels are text, so give each value of {dict(where)} as a string.")
    if "subject" in allowed:
        allowed["subject"] = [*allowed["subject"], *map(tidy, allowed["subject"])]
    rows = contents.rows(allowed)
    if not len(rows.ids):
        wanted = " and ".join(f"{key}={value!r}" for key, value in where.items())
        known = f"views are {contents.views()}" if "view" in where else f"keys are {contents.keys()}"
        raise GaitError(f"no enrolled walk has {wanted}. Values are compared as text, and the {known}.")
    return rows
