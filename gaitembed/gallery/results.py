"""What a gallery answers. A result's fields are those of `search --json`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gaitembed.walks.table import Walk

Verdict = Literal["match", "unknown", "uncalibrated"]


@dataclass(frozen=True, slots=True)
class Added:
    """Counts of walks."""

    new: int
    held_already: int


@dataclass(frozen=True, slots=True)
class Query:
    walk: Walk
    vector: np.ndarray
    partial: bool = False
    """The vector lacks its sequence network's part."""
    energy: np.ndarray | None = None


@dataclass(frozen=True, slots=True)
class Match:
    """A person, and the enrolled walk of theirs that is nearest to the query."""

    subject: str
    distance: float
    """Euclidean, between unit vectors: 0 to 2."""
    path: str
    view: str
    sequence: str
    span: tuple[int, int] | None
    extra: Mapping[str, str]
    walk_id: int
    """For `Gallery.energy`."""


@dataclass(frozen=True, slots=True)
class Result:
    """The answer for one query walk. A match is a lead, not proof."""

    query: str
    verdict: Verdict
    identity: str | None
    """None unless the verdict is `match`."""
    matches: list[Match]
    """Distinct people, nearest first."""
    threshold: float | None
    """A match is nearer than this. None if the verdict is `uncalibrated`."""
    false_match_rate: float
    reason: str | None
    """Why nobody is named."""
    span: tuple[int, int] | None
    """The query's first and last frame, where it is only a part of its file."""
