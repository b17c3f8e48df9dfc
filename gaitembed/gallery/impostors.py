"""What a gallery says about strangers by itself: each enrolled person is an impostor among the others."""

from dataclasses import dataclass

import numpy as np

from gaitembed.evaluation.calibration import COHORT, score_of
from gaitembed.gallery.ranking import Ranker

FEWEST_PEOPLE = 8

_MOST_TRIALS = 2000
# Where the chance of a distance under d goes as a power of d, scores have one shape whatever the power.
# In means, half lie under the first of these, 5% over the second, and 1 in 400 over the third.
_MEDIAN, _MARGIN, _FAR_OUT = 0.82, 2.44, 4.5
_CAUTION = 1.1  # a probe pools more walks than many a template does, which spreads its scores a little


@dataclass(frozen=True)
class Impostors:
    people: int
    """How many served. The other fields mean nothing unless there are `FEWEST_PEOPLE`."""
    margin: float = 0
    """The score that at most 5% of such strangers reach."""
    typical: float = 0
    """The usual distance to the cohort."""
    sparse: float = 0
    """A probe whose cohort is further than this is unlike nine in ten of these impostors."""

    @classmethod
    def measure(cls, ranker: Ranker, trained_people: list[int]) -> "Impostors":
        """Training pushes people apart, so those whom the model was trained on do not serve."""
        positions = _fair_sample(ranker.index.rows.people, trained_people)
        owners = ranker.index.rows.people[positions]
        if (people := len(np.unique(owners))) < FEWEST_PEOPLE:
            return cls(people)
        distances = ranker.closest_people(ranker.templates_of(positions), 1 + COHORT, owners).pooled
        cohorts = distances[:, 1:].mean(1)
        scores = score_of(distances[:, 0], cohorts)
        scores = scores[scores <= _FAR_OUT / _MEDIAN * np.median(scores)]  # not one person under two names
        # The mean is surer than a quantile while there are few people. 2 / people allows for its error.
        margin = max(_MARGIN * scores.mean(), np.quantile(scores, 0.95)) * max(_CAUTION, 1 + 2 / people)
        return cls(people, max(float(margin), 1e-3), *np.quantile(cohorts, [0.5, 0.9]).tolist())


def _fair_sample(people: np.ndarray, left_out: list[int]) -> np.ndarray:
    """Positions of some of the walks, in which nobody outweighs the typical person."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(~np.isin(people, left_out)))
    if not len(shuffled):
        return shuffled
    by_person = shuffled[people[shuffled].argsort(kind="stable")]
    _, starts, counts = np.unique(people[by_person], return_index=True, return_counts=True)
    turn = np.empty(len(people), int)
    turn[by_person] = np.arange(len(by_person)) - starts.repeat(counts)
    fair = shuffled[turn[shuffled] < np.median(counts)]
    return np.sort(fair[turn[fair].argsort(kind="stable")[:_MOST_TRIALS]])
