"""Ranked people and a verdict, over all of a gallery or the part that a filter leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gaitembed.database.rows import Rows, Store
from gaitembed.errors import GaitError
from gaitembed.gallery import cache
from gaitembed.gallery.ranking import Neighbour, nearest_people
from gaitembed.gallery.results import Match, Query, Result
from gaitembed.gallery.threshold import Calibration, why_no_threshold
from gaitembed.walks.table import Walk

_OTHER_KIND = None, "energy images and silhouette sequences give distances on different scales"


class Searcher:
    """Valid until the gallery is next written to. Use it inside a transaction."""

    def __init__(self, store: Store, where: Mapping[str, str], on_gpu: bool = False) -> None:
        if not store.size():
            raise GaitError("the gallery is empty. Add walks to it with `gaitembed index`.")
        self.where = where
        self.revision = store.revision()
        self._store = store
        self._partial = store.is_partial()
        self._index = cache.open_index(store, _narrow(store, where) if where else None, on_gpu)
        self._calibrations = [cache.calibration(store)]
        if where:
            # The whole gallery's threshold is safe for a part of it, unless that part is a closer crowd.
            self._calibrations.append(
                Calibration.measure(self._index, store.trained_people(), store.pushed_apart())
            )
        self._thresholds: dict[float, tuple[float | None, str | None]] = {}

    def search(self, queries: Sequence[Query], k: int, rate: float) -> list[Result]:
        if rate not in self._thresholds:
            self._thresholds[rate] = self._threshold(rate)
        vectors = np.array([query.vector for query in queries], np.float32)
        results = []
        for query, matches in zip(
            queries, self._matches(nearest_people(self._index, vectors, k)), strict=True
        ):
            threshold, why_none = self._thresholds[rate] if query.partial == self._partial else _OTHER_KIND
            results.append(_judge(query.walk, matches, rate, threshold, why_none))
        return results

    def _threshold(self, rate: float) -> tuple[float | None, str | None]:
        """The threshold, or why there is none."""
        thresholds = [calibration.threshold(rate) for calibration in self._calibrations]
        if thresholds[0] is None:
            return None, why_no_threshold(self._store, rate)
        return min(threshold for threshold in thresholds if threshold is not None), None

    def _matches(self, found: list[list[Neighbour]]) -> list[list[Match]]:
        walks = self._store.walks({neighbour.walk_id for neighbours in found for neighbour in neighbours})

        def match(walk_id: int, distance: float) -> Match:
            walk = walks[walk_id]
            return Match(
                walk.subject, distance, walk.path, walk.view, walk.sequence, walk.span, walk.extra, walk_id
            )

        return [[match(*neighbour) for neighbour in neighbours] for neighbours in found]


def judge_claim(overall: Result, claimed: Result) -> Result:
    """From a search of everyone and a search of the claimed person alone.

    A threshold for one comparison would be far looser, and would let an impostor try each name in turn.
    """
    result = replace(overall, matches=claimed.matches)
    if overall.identity in (None, claimed.matches[0].subject):
        return result
    return replace(result, verdict="unknown", identity=None, reason="another enrolled person is nearer")


def _judge(walk: Walk, matches: list[Match], rate: float, threshold: float | None, why: str | None) -> Result:
    if threshold is None:
        return Result(walk.path, "uncalibrated", None, matches, None, rate, why, walk.span)
    if matches[0].distance < threshold:
        return Result(walk.path, "match", matches[0].subject, matches, threshold, rate, None, walk.span)
    return Result(walk.path, "unknown", None, matches, threshold, rate, "no walk is near enough", walk.span)


def _narrow(store: Store, where: Mapping[str, str]) -> Rows:
    if not all(isinstance(value, str) for value in where.values()):
        raise GaitError(f"labels are text, so give each value of {dict(where)} as a string.")
    rows = store.rows(where)
    if not len(rows.ids):
        wanted = " and ".join(f"{key}={value!r}" for key, value in where.items())
        known = f"views are {store.views()}" if "view" in where else f"keys are {store.keys()}"
        raise GaitError(f"no enrolled walk has {wanted}. Values are compared as text, and the {known}.")
    return rows
