"""Whether the closest person stands out enough to be named, and if not, what would help."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gaitembed.evaluation.calibration import (
    Calibration,
    are_across,
    chance_of,
    cohort_distance,
    score_needed,
    score_of,
)
from gaitembed.gallery.filming import Filming
from gaitembed.gallery.impostors import FEWEST_PEOPLE, Impostors
from gaitembed.gallery.results import how_often
from gaitembed.wording import printable

# For a model without a calibration. Being ratios, margins vary little between models.
_USUAL_MARGINS = (0.7, 0.65, 0.6, 0.5, 0.42)
_PEOPLE_TO_TIGHTEN, _PEOPLE_TO_LOOSEN = 30, 100
_MIXED_CAUTION = 1.1  # it costs little, since members who come by that camera stand far out
# A probe from another angle gets all of the smaller margin if it lies this many times further from the cohort
# than the closest person does. Where the change of angle moves the vectors less, strangers stand out more.
_FULLY_ACROSS = 1.2


class Weighed(NamedTuple):
    """For each probe."""

    closest: np.ndarray
    cohorts: np.ndarray
    margins: np.ndarray

    def chances(self) -> np.ndarray:
        """That a stranger comes as close."""
        return chance_of(score_of(self.closest, self.cohorts), self.margins)

    def slack(self, rate: float) -> np.ndarray:
        """How much further the closest person could be, and still be named. Negative if they are not."""
        return self.cohorts * np.exp(-score_needed(rate, self.margins)) - self.closest


@dataclass(frozen=True)
class Rule:
    """The model's calibration decides in a small gallery, and the gallery's own impostors in a large one."""

    people: int
    calibration: Calibration
    impostors: Impostors | None
    """If they are to be heeded."""

    @classmethod
    def of(cls, people: int, calibration: Calibration | None, impostors: Impostors) -> "Rule | None":
        """None if neither says how near strangers come."""
        if calibration:
            return cls(people, calibration, impostors if impostors.people >= _PEOPLE_TO_TIGHTEN else None)
        if impostors.people >= FEWEST_PEOPLE:
            return cls(people, Calibration(impostors.sparse, _USUAL_MARGINS, _USUAL_MARGINS), impostors)
        return None

    def weigh(
        self,
        distances: np.ndarray,
        angles: np.ndarray,
        filming: Callable[[np.ndarray], Filming],
        spread: Callable[[np.ndarray], np.ndarray],
    ) -> Weighed:
        """Judges each probe's closest person.

        Args:
            distances: (probes, people), to the closest person and the cohort.
            angles: At which each probe is seen, or NaN.
            filming: How those people were filmed, for some of the probes. It reads their images.
            spread: The mean distance from the closest person to the cohort, for some of the probes.
        """
        calibration, own = self.calibration, self.impostors
        cohorts = cohort_distance(distances, calibration.typical, self.people)
        margins, rows = np.full(len(cohorts), own.margin if own else 0.0), np.arange(len(cohorts))
        # The gallery's own margin will do for a probe that lies among its impostors.
        if own and min(own.people, self.people) >= _PEOPLE_TO_LOOSEN:
            rows = rows[distances[:, 1:].mean(1) > own.sparse]
        filmed = filming(rows)
        across, alike = are_across(angles[rows, None], filmed.seen).all(1), filmed.like_the_first()
        needed = np.full(len(rows), calibration.margin(self.people))
        # From another angle everyone is further off, and strangers stand out less.
        if across.any() and distances.shape[1] > 1:
            further = distances[rows[across], 1:].mean(1) / spread(rows[across]).clip(1e-6)
            margins_between = calibration.margin(self.people), calibration.margin(self.people, across=True)
            needed[across] = np.interp(further, (1, _FULLY_ACROSS), margins_between)
        # People who were filmed otherwise than the closest one are far from any stranger who comes by that
        # person's camera, so they count as absent.
        if (mixed := ~alike.all(1)).any():
            some = rows[mixed]
            without_them = cohort_distance(distances[some], calibration.typical, self.people, alike[mixed])
            cohorts[some] = np.minimum(cohorts[some], without_them)
            needed[mixed] = _MIXED_CAUTION * calibration.margin(1 + alike[mixed].sum(1))
        margins[rows] = np.maximum(margins[rows], needed)
        return Weighed(distances[:, 0], cohorts, margins)

    def usual_threshold(self) -> float:
        """At the default rate, for a probe whose cohort is at the typical distance."""
        own = self.impostors
        if own and own.people >= _PEOPLE_TO_LOOSEN:
            return own.typical * math.exp(-own.margin)
        margin = max(float(self.calibration.margin(self.people)), own.margin if own else 0)
        return self.calibration.typical * math.exp(-margin)


def why_uncalibrated(people: int, impostors: Impostors) -> str:
    needs = f"This model has no calibration, so a name needs {FEWEST_PEOPLE} enrolled people"
    if impostors.people < people:
        return f"{needs} whom it was surely not trained on, and there are {impostors.people}."
    return f"{needs}, and the gallery has {people}."


def why_unknown(
    names: Sequence[str],
    distances: Sequence[float],
    walks: int,
    chance: float,
    rate: float,
    misdescribed: bool,
) -> str:
    """For a track of this many walks, from the closest people and their distances."""
    name, remedies = printable(names[0]), []
    if misdescribed:
        remedies.append(f"The description differs from that of {name}.")
    if len(names) > 1 and distances[1] < 1.05 * distances[0] and chance < 0.5:
        remedies.append(f"It is about as close to {printable(names[1])}.")
    if chance >= 0.5:
        remedies.append(
            "If this person is enrolled, enrolling them from this camera and in these clothes would help."
        )
    else:
        remedies.append(f"If this is {name}, enrolling them from this camera would help.")
        if walks == 1:
            remedies.append("So would a video in which this person walks by several times.")
    return " ".join([f"Closest: {name}.", how_often(chance, rate), *remedies])
