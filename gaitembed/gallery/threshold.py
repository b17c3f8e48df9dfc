"""How near a stranger comes, learnt from the gallery: each person is a stranger to all the others."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from gaitembed.database.rows import Store
from gaitembed.errors import GaitError
from gaitembed.gallery.index import Index
from gaitembed.gallery.ranking import nearest_people

FALSE_MATCH_RATE = 0.05
FEWEST_PEOPLE = 8

_SAMPLE = 2000
_MARGIN = 0.97  # without it, galleries of ten simulated people name 6% or so of strangers
_OTHERS = FEWEST_PEOPLE - 1
_TAIL = 20  # the fitted tail holds this many times the distances that the threshold lets through


def check_rate(rate: float) -> None:
    lowest = FEWEST_PEOPLE * FALSE_MATCH_RATE / _SAMPLE
    if not lowest <= rate <= 0.5:
        raise GaitError(f"the false-match rate is a share from {lowest:g} to 0.5 (0.05 is 5%), not {rate:g}.")


def people_needed(rate: float) -> int:
    """A rarer event takes more people to see."""
    return max(FEWEST_PEOPLE, round(FEWEST_PEOPLE * FALSE_MATCH_RATE / rate))


def why_no_threshold(store: Store, rate: float) -> str:
    needs = f"a false-match rate of {100 * rate:g}% needs {people_needed(rate)} enrolled people"
    people, trained = store.population(), len(store.trained_people())
    if trained and not store.pushed_apart():
        return f"{needs} whom the model was surely not trained on, and there are {people - trained}"
    return f"{needs}, and the gallery has {people}"


@dataclass(frozen=True)
class Calibration:
    """Enrolled walks that stand in for strangers."""

    people: np.ndarray
    """(stand-ins,) whose each one is."""
    others: np.ndarray
    """(stand-ins, a few) the nearest other people, nearest first."""
    distances: np.ndarray
    """The distances to `others`."""

    @classmethod
    def measure(cls, index: Index, trained: list[int], push: float | None = None) -> "Calibration":
        """Training pushes people apart. Unless `push` says how far, they cannot stand in for strangers."""
        positions = _stand_ins(index.rows.people, [] if push else trained)
        people = index.rows.people[positions]
        found = nearest_people(index, index.vectors(positions), _OTHERS, people) if len(people) else []
        ids = np.array([[other.walk_id for other in others] for others in found], np.int64)
        distances = np.array([[other.distance for other in others] for others in found])
        # Twice over: fine-tuning draws strangers towards its people about as much as it parts them.
        distances[np.isin(people, trained)] /= (push or 1) ** 2
        return cls(people, index.rows.people[index.rows.ids.searchsorted(ids)], distances)

    def threshold(self, rate: float) -> float | None:
        """The distance that a stranger's nearest match is under with chance `rate`. None with few people."""
        if len(np.unique(self.people)) < people_needed(rate):
            return None
        return _MARGIN * min(self._observed(rate), self._extrapolated(rate))

    def _observed(self, rate: float) -> float:
        """The quantile itself. It assumes nothing, but is too loose unless there are many people."""
        rank = int(rate * (len(self.people) + 1))
        return float(np.sort(self.distances[:, 0])[rank - 1]) if rank else math.inf

    def _extrapolated(self, rate: float) -> float:
        """Near zero, the chance of a distance under t goes as a power of t. Hill's estimator fits the power.

        Its error depends on how many pairs of people were seen, not how many walks, and the threshold is
        the predictive one, which allows for that error.
        """
        stand_ins, people = len(self.people), len(np.unique(self.people))
        logs = np.log(self.distances.ravel().clip(1e-6))
        *tail, edge = logs.argsort()[: round(stand_ins * min(1, _TAIL * rate)) + 1]
        spread = (logs[edge] - logs[tail]).mean()
        owners = self.people.repeat(self.others.shape[1])
        seen = Counter(map(frozenset, zip(owners[tail], self.others.ravel()[tail], strict=True)))
        pairs = len(tail) ** 2 / sum(times**2 for times in seen.values())  # Kish's effective number
        # A stranger meets one more person than a stand-in does.
        expected_in_tail = len(tail) / stand_ins * people / (people - 1)
        return math.exp(logs[edge] - spread * pairs * ((expected_in_tail / rate) ** (1 / pairs) - 1))


def _stand_ins(people: np.ndarray, trained_people: list[int]) -> np.ndarray:
    """Positions of a sample of the walks, in which nobody outweighs the typical person."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(~np.isin(people, trained_people)))
    by_person = shuffled[people[shuffled].argsort(kind="stable")]
    _, starts, counts = np.unique(people[by_person], return_index=True, return_counts=True)
    if len(counts) < FEWEST_PEOPLE:
        return by_person[:0]
    turn = np.empty(len(people), int)
    turn[by_person] = np.arange(len(by_person)) - starts.repeat(counts)
    fair = shuffled[turn[shuffled] < np.median(counts)]
    return np.sort(fair[turn[fair].argsort(kind="stable")[:_SAMPLE]])
