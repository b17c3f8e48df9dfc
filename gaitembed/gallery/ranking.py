"""From an index's shortlist of walks to the nearest distinct people, at exact distances."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from gaitembed.gallery.index import Index

_FIRST_SHORTLIST = 64
_WIDENING = 4
_WALKS_OF_A_RUNNER_UP = 4
_CANDIDATES_HELD = 2**20


class Neighbour(NamedTuple):
    """A person's nearest walk."""

    walk_id: int
    distance: float


def nearest_people(
    index: Index, queries: np.ndarray, k: int, apart_from: np.ndarray | None = None
) -> list[list[Neighbour]]:
    """For each query, k people or all that there are. `apart_from` has a person to leave out for each."""
    size = len(index.rows.ids)
    found: dict[int, list[Neighbour]] = {}
    pending, length = list(range(len(queries))), max(_FIRST_SHORTLIST, 2 * k)
    while pending:
        length = min(length, size)
        step = max(1, _CANDIDATES_HELD // length)
        for start in range(0, len(pending), step):
            numbers = pending[start : start + step]
            for number, positions in zip(numbers, index.shortlist(queries[numbers], length), strict=True):
                positions = positions[positions >= 0]
                if apart_from is not None:
                    positions = positions[index.rows.people[positions] != apart_from[number]]
                chosen, people = _worth_measuring(index, positions, k)
                if people >= k or length == size:
                    found[number] = _measure(index, queries[number], chosen, k) if people else []
        pending, length = [number for number in pending if number not in found], length * _WIDENING
    return [found[number] for number in range(len(queries))]


def _worth_measuring(index: Index, positions: np.ndarray, k: int) -> tuple[np.ndarray, int]:
    """The head of the shortlist, then a few walks of each further person; and how many people that is."""
    people = index.rows.people[positions].tolist()
    taken = Counter(people[: index.depth])
    places = list(range(min(index.depth, len(people))))
    for place in range(index.depth, len(people)):
        if len(taken) > k:
            break
        if taken[people[place]] < _WALKS_OF_A_RUNNER_UP:
            taken[people[place]] += 1
            places.append(place)
    return positions[places], len(taken)


def _measure(index: Index, query: np.ndarray, positions: np.ndarray, k: int) -> list[Neighbour]:
    differences = index.vectors(positions) - query
    distances = np.sqrt(np.vecdot(differences, differences))
    order = distances.argsort(kind="stable")
    ids, people = index.rows.ids[positions[order]], index.rows.people[positions[order]]
    nearest: dict[int, Neighbour] = {}
    for person, walk_id, distance in zip(
        people.tolist(), ids.tolist(), distances[order].tolist(), strict=True
    ):
        if person not in nearest:
            nearest[person] = Neighbour(walk_id, distance)
            if len(nearest) == k:
                break
    return list(nearest.values())
