"""What a gallery answers. A result's fields are those of `search --json`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gaitembed.walks.table import Walk

Verdict = Literal["match", "unknown", "uncalibrated"]

FALSE_MATCH_RATE = 0.05
LOWEST_RATE = 0.0002


@dataclass(frozen=True, slots=True)
class Added:
    """Counts of walks."""

    new: int
    held_already: int


@dataclass(frozen=True, slots=True)
class Query:
    """A walk that is ready to be searched for."""

    walk: Walk
    vector: np.ndarray
    energy: np.ndarray | None = None
    """Its GEI, if that was kept."""
    gei_only: bool = False
    """A model that also reads frames was given the GEI alone."""
    model: str = ""
    """The identity of the model that made the vector."""


@dataclass(frozen=True, slots=True)
class Match:
    """A person, and the enrolled walk of theirs that is nearest to the query."""

    subject: str
    distance: float
    """Euclidean, between unit vectors: 0 to 2. An imported peer gives its own distance."""
    path: str
    view: str
    sequence: str
    span: tuple[int, int] | None
    extra: Mapping[str, str]
    walk_id: int
    """For `Gallery.energy`."""


@dataclass(frozen=True, slots=True)
class Result:
    """The answer for one query walk. All walks of a track share its verdict. A match is a lead, not proof."""

    query: str
    verdict: Verdict
    identity: str | None
    """None unless the verdict is `match`."""
    matches: list[Match]
    """Distinct people in the verdict's order, which pools walks, so their distances need not ascend."""
    threshold: float | None
    """The first of `matches` is named if their distance is under this. None if `uncalibrated`."""
    false_match_rate: float
    reason: str | None
    """Why nobody is named, and what would help."""
    span: tuple[int, int] | None
    """The query's first and last frame, where it is only a part of its file."""
    track: int | None = None
    """Which person of its recording the query shows."""
    seconds: tuple[float, float] | None = None
    """When it starts and ends there."""
    false_match_chance: float | None = None
    """That a stranger would come as close as the first of `matches`. None if `uncalibrated`."""


def how_often(chance: float, rate: float) -> str:
    """The grounds of a verdict, as a sentence."""
    if chance > 0.995:
        return "That is no closer than strangers usually come."
    often = f"{100 * chance:.2g}%" if chance >= LOWEST_RATE else f"under {100 * LOWEST_RATE:g}%"
    return f"A stranger comes this close {often} of the time, and a name needs {100 * rate:g}%."
