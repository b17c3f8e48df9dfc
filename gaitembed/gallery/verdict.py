"""Whether the closest person stands out enough to be named, and if not, what would help."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gaitembed.evaluation.calibration import Calibration, are_across, cohort_distance
from gaitembed.gallery.impostors import FEWEST_PEOPLE, Impostors
from gaitembed.gallery.results import how_often
from gaitembed.wording import printable

# For a model without a calibration. Being ratios, margins vary little between models.
_USUAL_MARGINS = (0.7, 0.65, 0.6, 0.5, 0.42)
_PEOPLE_TO_TIGHTEN, _PEOPLE_TO_LOOSEN = 30, 100
_MIXED_CAUTION = 1.1  # it costs little, since members who come by that camera stand far out
_HEAD_ON_MOTION = 0.27  # real walks give up to 0.25 from the front, and from 0.3 at 45 degrees or more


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
            return cls(people, Calibration(impostors.typical, _USUAL_MARGINS, _USUAL_MARGINS), impostors)
        return None

    def is_crowded(self, cohorts: np.ndarray) -> np.ndarray:
        """Which probes lie where the gallery's own impostors do, so that their margin alone will do."""
        if self.impostors and self.impostors.people >= _PEOPLE_TO_LOOSEN:
            return cohorts <= self.impostors.sparse
        return np.zeros(len(cohorts), bool)

    def cautious(self, distances: np.ndarray, alike: Sequence[bool], across: bool) -> tuple[float, float]:
        """The distance to the cohort and the margin, for one probe that is not in a crowd.

        `alike` says who in the cohort was filmed as the closest person was. The others are far from any
        stranger who comes by that person's camera, so they count as absent.
        """
        typical = self.calibration.typical
        cohort, margin = cohort_distance(distances, typical), self.calibration.margin(self.people, across)
        if not all(alike):
            cohort = min(cohort, cohort_distance(distances[[True, *alike]], typical))
            margin = _MIXED_CAUTION * self.calibration.margin(1 + sum(alike))
        return float(cohort), max(margin, self.impostors.margin if self.impostors else 0)

    def usual_threshold(self) -> float:
        """At the default rate, for a probe whose cohort is at the typical distance."""
        if self.impostors and self.impostors.people >= _PEOPLE_TO_LOOSEN:
            return self.impostors.typical * math.exp(-self.impostors.margin)
        cohort, margin = self.cautious(np.zeros(1), [], False)
        return cohort * math.exp(-margin)


@dataclass(frozen=True)
class Filming:
    """What is known of the camera that a walk was filmed by."""

    view: str
    head_on: bool | None

    @classmethod
    def of(cls, view: str, gei: np.ndarray | None) -> "Filming":
        """Seen from the front or from behind, the legs hardly move across the picture."""
        if gei is None:
            return cls(view, None)
        legs = gei[len(gei) * 5 // 8 :] / 255
        return cls(view, bool((legs * (1 - legs)).sum() < _HEAD_ON_MOTION * legs.sum()))

    def is_like(self, other: "Filming") -> bool:
        return {self.head_on, other.head_on} != {True, False} and not are_across(self.view, other.view)


def why_uncalibrated(people: int, impostors: Impostors) -> str:
    needs = f"This model has no calibration, so a name needs {FEWEST_PEOPLE} enrolled people"
    if impostors.people < people:
        return f"{needs} whom it was surely not trained on, and there are {impostors.people}."
    return f"{needs}, and the gallery has {people}."


def why_unknown(
    names: Sequence[str], distances: Sequence[float], walks: int, chance: float, rate: float
) -> str:
    """For a track of this many walks, from the closest people and their distances."""
    name, remedies = printable(names[0]), []
    if len(names) > 1 and distances[1] < 1.05 * distances[0] and chance < 0.5:
        remedies.append(f"It is about as close to {printable(names[1])}.")
    if chance >= 0.5:
        remedies.append(
            "If this person is enrolled, enrolling them from this camera and in these clothes would help."
        )
    else:
        remedies.append(f"Enrolling {name} from this camera would help.")
        if walks == 1:
            remedies.append("So would a video in which this person walks by several times.")
    return " ".join([f"Closest: {name}.", how_often(chance, rate), *remedies])
