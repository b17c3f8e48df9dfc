"""From an index's shortlist of walks to the nearest distinct people, at exact distances."""

from typing import NamedTuple

import numpy as np

from gaitembed.gallery.index import Index

_FIRST_SHORTLIST = 64
_WIDENING = 4
_WALKS_OF_A_RUNNER_UP = 4
_CANDIDATES_HELD = 2**18
_VECTORS_AT_ONCE = 128  # they stay in the processor's cache


class Neighbour(NamedTuple):
    """A person's nearest walk."""

    walk_id: int
    distance: float


def nearest_people(
    index: Index, queries: np.ndarray, k: int, apart_from: np.ndarray | None = None
) -> list[list[Neighbour]]:
    """For each query, k people or all that there are. `apart_from` has a person to leave out for each."""
    size = len(index.rows.ids)
    k = min(k, size)
    found: dict[int, list[Neighbour]] = {}
    pending, length = list(range(len(queries))), max(_FIRST_SHORTLIST, 2 * k)
    while pending:
        length = min(length, size)
        step = max(1, _CANDIDATES_HELD // length)
        for start in range(0, len(pending), step):
            numbers = np.array(pending[start : start + step])
            rough, positions = index.shortlist(queries[numbers], length)
            people = index.rows.people[positions]
            listed = positions >= 0
            if apart_from is not None:
                listed &= people != apart_from[numbers, None]
            turns = np.where(listed, _turns(np.where(listed, people, -1)), length)
            done = ((turns == 0).sum(1) >= k) | (length == size)
            chosen = listed & _worth_measuring(index, rough, listed, turns, k)
            measured = _measure(index, queries[numbers[done]], positions[done], chosen[done], k)
            found.update(zip(numbers[done].tolist(), measured, strict=True))
        pending, length = [number for number in pending if number not in found], length * _WIDENING
    return [found[number] for number in range(len(queries))]


def _turns(people: np.ndarray) -> np.ndarray:
    """How many times each entry has come up before in its row."""
    rows, places = np.arange(len(people))[:, None], np.arange(people.shape[1])
    order = people.argsort(stable=True)
    starts = np.diff(people[rows, order], prepend=-2) != 0
    turns = np.empty_like(order)
    turns[rows, order] = places - np.maximum.accumulate(starts * places, 1)
    return turns


def _worth_measuring(
    index: Index, rough: np.ndarray, listed: np.ndarray, turns: np.ndarray, k: int
) -> np.ndarray:
    """The head of each shortlist, all that may yet be the nearest, and a few walks of each further person."""
    places, firsts = listed.cumsum(1), turns == 0
    best = np.where(listed, rough, np.inf).min(1, keepdims=True)
    in_doubt = (rough < best + index.doubt) & (places <= _FIRST_SHORTLIST)
    runner_up = (turns < _WALKS_OF_A_RUNNER_UP) & (firsts.cumsum(1) - firsts <= k)
    return (places <= index.depth) | in_doubt | runner_up


def _measure(
    index: Index, queries: np.ndarray, positions: np.ndarray, chosen: np.ndarray, k: int
) -> list[list[Neighbour]]:
    owners, positions = chosen.nonzero()[0], positions[chosen]
    distances = np.empty(len(positions), np.float32)
    in_file_order = positions.argsort()
    for start in range(0, len(positions), _VECTORS_AT_ONCE):
        some = in_file_order[start : start + _VECTORS_AT_ONCE]
        differences = index.vectors(positions[some]) - queries[owners[some]]
        distances[some] = np.sqrt(np.vecdot(differences, differences))
    order = np.lexsort((distances, owners))
    nearest: list[dict[int, Neighbour]] = [{} for _ in queries]
    columns = owners, index.rows.people[positions], index.rows.ids[positions], distances
    for owner, person, walk_id, distance in zip(*(each[order].tolist() for each in columns), strict=True):
        if len(people := nearest[owner]) < k and person not in people:
            people[person] = Neighbour(walk_id, distance)
    return [list(people.values()) for people in nearest]
