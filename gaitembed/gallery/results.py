"""What a gallery answers. A result's fields are those of `search --json`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gaitembed.walks.table import Walk

type Verdict = Literal["match", "unknown", "uncalibrated"]

FALSE_MATCH_RATE = 0.05
LOWEST_RATE = 0.0002


@dataclass(frozen=True, slots=True)
class Added:
    """What `Gallery.add` did."""

    new: int
    """How many walks were enrolled."""
    held_already: int
    """How many were in the gallery before, and were left as they are."""


@dataclass(frozen=True, slots=True)
class Query:
    """A walk that is ready to be searched for, from `Gallery.embed`."""

    walk: Walk
    """Its path and labels."""
    vector: np.ndarray
    """Of unit length."""
    energy: np.ndarray | None = None
    """Its gait energy image (GEI), if that was kept."""
    gei_only: bool = False
    """A model that also reads frames was given the GEI alone."""
    model: str = ""
    """The identity of the model that made the vector."""
    angle: float = float("nan")
    """As its GEI shows: 0 from the front or from behind, 45 on a diagonal, 90 from the side, or NaN."""


@dataclass(frozen=True, slots=True)
class Match:
    """A person, and the enrolled walk of theirs that is nearest to the query."""

    subject: str
    """The person's name."""
    distance: float
    """From the query to that walk. It is Euclidean, from 0 to 2, unless an imported model has its own."""
    path: str
    """The files that the walk was enrolled from."""
    view: str
    """The walk's camera or angle, or empty."""
    sequence: str
    """The walk's name among that person's walks, or empty."""
    span: tuple[int, int] | None
    """The walk's first and last frame, if it is only a part of `path`."""
    extra: Mapping[str, str]
    """Its manifest's further columns, and its track if it came from a recording."""
    walk_id: int
    """For `Gallery.energy`."""


@dataclass(frozen=True, slots=True)
class Result:
    """The answer for one query walk, and one line of `search --json`. A match is a lead, not proof.

    All walks of one track share that track's verdict. `verify --json` adds `subject`, the claimed name.
    """

    query: str
    """The walk's path."""
    verdict: Verdict
    """`match` if strangers seldom come as close as this, and `unknown` if they do too often. It is
    `uncalibrated` if neither the model nor the gallery says how close strangers come."""
    identity: str | None
    """The name given. None unless the verdict is `match`."""
    matches: list[Match]
    """Distinct people, the likeliest first. That order pools walks, so the distances need not ascend."""
    threshold: float | None
    """The first of `matches` is named if their distance is under this. None if `uncalibrated`."""
    false_match_rate: float
    """The share of strangers who may be given a name, as it was asked for."""
    reason: str | None
    """Why nobody is named, and what would help. None for a match."""
    span: tuple[int, int] | None
    """The query's first and last frame, if it is only a part of its file."""
    track: int | None = None
    """Which person of its recording the query shows. None if it is not from a recording."""
    seconds: tuple[float, float] | None = None
    """When the walk starts and ends in its recording."""
    false_match_chance: float | None = None
    """The chance that a stranger would come as close to the first of `matches`. None if `uncalibrated`."""


@dataclass(frozen=True, slots=True)
class Audit:
    """How often someone who reads a gallery's answers could pass as an enrolled person: `audit --json`."""

    accepted: dict[str, float]
    """The percent of rebuilt templates that are named as their target, from `exact` distances and from
    distances rounded to `1000`, `100` and `10` levels."""
    accepted_from_names: float
    """The percent of those people whom one of the probes is itself named as. That takes no scores."""
    people: int
    """How many enrolled people were targets: all, or 200 drawn at random."""
    probes: int
    """How many walks were submitted."""
    reason: str | None
    """Why this gallery names nobody, in which case the rates are 0 and say nothing of its scores."""


def how_often(chance: float, rate: float) -> str:
    """The grounds of a verdict, as a sentence."""
    if chance > 0.995:
        return "That is no closer than strangers usually come."
    often = f"{100 * chance:.2g}%" if chance >= LOWEST_RATE else f"under {100 * LOWEST_RATE:g}%"
    return f"A stranger comes this close {often} of the time, and a name needs under {100 * rate:g}%."
