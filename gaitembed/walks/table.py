"""The one table of walks that every layout yields, and the aligned clip that a row becomes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np


@dataclass(frozen=True, slots=True)
class Walk:
    """One sequence: whose it is and where its frames are. Labels are text, and empty when unknown."""

    path: str
    """The original folder of frames, or file."""
    subject: str = ""
    view: str = ""
    """As the data set spells it: "090", "45", "camid0"."""
    sequence: str = ""
    """As the data set spells it: "01", "nm-05", "3"."""
    span: tuple[int, int] | None = None
    """First and last frame number, inclusive, where the walk is only a part of `path`."""
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)
    """A manifest's further columns."""
    row: int | None = field(default=None, compare=False, repr=False)
    """Its place in the store that the table was read from, if it was."""


@dataclass(frozen=True)
class Table:
    layout: str
    """oumvlp, oulp, casia-a, casia-b, opengait, manifest, folders or simulated."""
    root: Path
    walks: tuple[Walk, ...]
    train_subjects: frozenset[str] | None = None
    test_subjects: frozenset[str] | None = None
    """The split that came with the files (an ID list, a partition JSON), if one did."""
    simulated: bool = False
    """The people are simulated, whatever the layout. Say so beside any accuracy."""

    @property
    def subjects(self) -> list[str]:
        return sorted({walk.subject for walk in self.walks} - {""})

    def select(self, keep: Callable[[Walk], bool]) -> "Table":
        return replace(self, walks=tuple(filter(keep, self.walks)))


@dataclass(frozen=True, slots=True)
class Clip:
    """A walk after alignment."""

    walk: Walk
    energy: np.ndarray
    """The gait energy image: (height, width) uint8."""
    frames: np.ndarray | None = None
    """(time, height, width) uint8. None where the source is an energy image, or frames were not asked for."""

    @classmethod
    def from_frames(cls, walk: Walk, frames: np.ndarray) -> "Clip":
        return cls(walk, energy_of(frames), frames)


def energy_of(frames: np.ndarray) -> np.ndarray:
    return (frames.sum(0, dtype=np.uint32) / len(frames)).round().astype(np.uint8)
