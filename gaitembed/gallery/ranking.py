"""From an index's shortlist of walks to the closest distinct people, at exact distances."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gaitembed.gallery.index import Index

type OwnDistance = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""A model's distance that is not the Euclidean one: probes, vectors -> (probes, vectors)."""

_FIRST_SHORTLIST = 64
_WIDENING = 4
_WALKS_OF_A_RUNNER_UP = 4
_CANDIDATES_HELD = 2**18
_VECTORS_AT_ONCE = 128  # they stay in the processor's cache
# A probe that is all but a copy of one walk counts as close, however unlike the person's other walks are.
_MOST_TIMES_THE_NEAREST_WALK = 2


class Ranking(NamedTuple):
    """The closest people, in order. Each array is (probes, people)."""

    pooled: np.ndarray
    """The distance to the person's closest template, which gives the order."""
    positions: np.ndarray
    """Of their nearest walk, in the index's rows."""
    nearest: np.ndarray
    """The distance to that walk."""

    def in_order(self, places: np.ndarray) -> "Ranking":
        return Ranking(*(np.take_along_axis(each, places, 1) for each in self))


@dataclass(frozen=True)
class Ranker:
    index: Index
    own_distance: OwnDistance | None = None
    """If the model has one, the index only makes the shortlist."""

    def closest_people(self, probes: np.ndarray, k: int, apart_from: np.ndarray | None = None) -> Ranking:
        """k people for each probe. There must be that many, besides the one in `apart_from` for each."""
        rows, shape = self.index.rows, (len(probes), k)
        ranking = Ranking(np.empty(shape, np.float32), np.empty(shape, int), np.empty(shape, np.float32))
        pending, length = np.arange(len(probes)), max(_FIRST_SHORTLIST, 2 * k)
        while len(pending):
            length, unfinished = min(length, len(rows.ids)), []
            step = max(1, _CANDIDATES_HELD // length)
            for numbers in (pending[start : start + step] for start in range(0, len(pending), step)):
                rough, positions = self.index.shortlist(probes[numbers], length)
                listed = positions >= 0
                if apart_from is not None:
                    listed &= rows.people[positions] != apart_from[numbers, None]
                turns = np.where(listed, _turns(np.where(listed, rows.people[positions], -1)), length)
                done = ((turns == 0).sum(1) >= k) | (length == len(rows.ids))
                chosen = (listed & self._worth_measuring(rough, listed, turns, k))[done]
                measured = self._measure(
                    probes[numbers[done]], chosen.nonzero()[0], positions[done][chosen], k
                )
                for whole, part in zip(ranking, measured, strict=True):
                    whole[numbers[done]] = part
                unfinished.append(numbers[~done])
            pending, length = np.concatenate(unfinished), length * _WIDENING
        return ranking

    def nearest_walks(self, probes: np.ndarray, person: int) -> tuple[np.ndarray, np.ndarray]:
        """For each probe, the position of this person's nearest walk, and the distance to it."""
        positions = np.flatnonzero(self.index.rows.people == person)
        distances = self.between(probes, self.index.vectors(positions))
        return positions[distances.argmin(1)], distances.min(1)

    def closest_of(self, probe: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The distance from one probe, (1, dimensions), to the closest template of these walks."""
        return self._distances(probe, np.zeros_like(positions), positions, self.templates_of).min()

    def between(self, probes: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """(probes, vectors): the distance from each to each."""
        owners, others = np.indices((len(probes), len(vectors))).reshape(2, -1)
        return self._distances(probes, owners, others, vectors.__getitem__).reshape(len(probes), -1)

    def spread(self, positions: np.ndarray) -> np.ndarray:
        """For each row of walks, the mean distance from the first one's template to those of the others."""
        firsts, others = self.templates_of(positions[:, 0]), positions[:, 1:]
        owners = np.arange(len(others)).repeat(others.shape[1])
        return (
            self._distances(firsts, owners, others.ravel(), self.templates_of).reshape(others.shape).mean(1)
        )

    def templates_of(self, positions: np.ndarray) -> np.ndarray:
        """The template that each of these walks belongs to."""
        vectors, numbers = self.index.vectors(positions).copy(), self.index.templates.numbers[positions]
        if (numbers >= 0).any():
            vectors[numbers >= 0] = self._templates(numbers[numbers >= 0])
        return vectors

    def _templates(self, numbers: np.ndarray) -> np.ndarray:
        return self.index.templates.vectors(numbers, self.index.vectors)

    def _worth_measuring(
        self, rough: np.ndarray, listed: np.ndarray, turns: np.ndarray, k: int
    ) -> np.ndarray:
        """The head of each shortlist, all that may yet be the nearest, and a few walks of further people."""
        places, firsts = listed.cumsum(1), turns == 0
        best = np.where(listed, rough, np.inf).min(1, keepdims=True)
        doubt = np.inf if self.own_distance else self.index.doubt
        in_doubt = (rough < best + doubt) & (places <= _FIRST_SHORTLIST)
        runner_up = (turns < _WALKS_OF_A_RUNNER_UP) & (firsts.cumsum(1) - firsts <= k)
        return (places <= self.index.depth) | in_doubt | runner_up

    def _measure(self, probes: np.ndarray, owners: np.ndarray, positions: np.ndarray, k: int) -> Ranking:
        """From pairs of a probe's number and a walk's position."""
        nearest = self._distances(probes, owners, positions, self.index.vectors)
        pooled, numbers = nearest.copy(), self.index.templates.numbers[positions]
        if (shared := numbers >= 0).any():
            pairs, places = np.unique(numbers[shared] * len(probes) + owners[shared], return_inverse=True)
            to_templates = self._distances(probes, pairs % len(probes), pairs // len(probes), self._templates)
            pooled[shared] = np.minimum(to_templates[places], _MOST_TIMES_THE_NEAREST_WALK * nearest[shared])
        candidates = owners << 32 | self.index.rows.people[positions]
        order = np.lexsort((nearest, candidates))
        starts = _starts(candidates[order]).nonzero()[0]
        best, pooled = order[starts], np.minimum.reduceat(pooled[order], starts)
        order = np.lexsort((pooled, owners[best]))
        top = order[owners[best].searchsorted(np.arange(len(probes)))[:, None] + np.arange(k)]
        return Ranking(pooled[top], positions[best[top]], nearest[best[top]])

    def _distances(
        self,
        probes: np.ndarray,
        owners: np.ndarray,
        others: np.ndarray,
        read: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Between each `probes[owner]` and `read(other)`."""
        distances = np.empty(len(others), np.float32)
        if self.own_distance:
            for owner in np.unique(owners):
                own = owners == owner
                distances[own] = self.own_distance(probes[owner, None], read(others[own]))[0]
            return distances
        in_file_order = others.argsort()
        for start in range(0, len(others), _VECTORS_AT_ONCE):
            some = in_file_order[start : start + _VECTORS_AT_ONCE]
            differences = read(others[some]) - probes[owners[some]]
            distances[some] = np.sqrt(np.vecdot(differences, differences))
        return distances


def _starts(ordered: np.ndarray) -> np.ndarray:
    """Where each run of equal entries begins, along the last axis."""
    starts = np.ones(ordered.shape, bool)
    starts[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    return starts


def _turns(people: np.ndarray) -> np.ndarray:
    """How many times each entry has come up before in its row."""
    rows, places = np.arange(len(people))[:, None], np.arange(people.shape[1])
    order = people.argsort(stable=True)
    starts = _starts(people[rows, order])
    turns = np.empty_like(order)
    turns[rows, order] = places - np.maximum.accumulate(starts * places, 1)
    return turns
