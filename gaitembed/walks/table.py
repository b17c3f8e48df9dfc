"""The one table that every source yields, its two kinds of row, and what a walk becomes when it is read."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gaitembed.walks.preprocessing import Preprocessing

Extras = frozenset[Literal["pictures", "joints"]]
"""The fields of a `Clip` that only a recording can fill, and that are filled only for a model that asks."""


@dataclass(frozen=True, slots=True)
class Track:
    """Which person of a recording a walk shows, and when."""

    number: int
    """From 1, in order of arrival."""
    people: int
    """How many people the recording may show, with those who gave no walk."""
    start: float
    end: float
    """In seconds from the start of the recording."""

    @property
    def seconds(self) -> str:
        return f"{self.start:.2f}-{self.end:.2f}"

    def as_extra(self) -> dict[str, str]:
        """As users see it in `Walk.extra`, and as stores and galleries keep it."""
        return {"seconds": self.seconds, "track": str(self.number), "tracks": str(self.people)}

    @classmethod
    def from_extra(cls, span: tuple[int, int] | None, extra: Mapping[str, str]) -> "Track | None":
        """The track of a stored walk. None if it is no part of a recording."""
        if span is None or "tracks" not in extra:
            return None
        text = f"{extra.get('track')} {extra['tracks']} {extra.get('seconds')}"
        match = re.fullmatch(r"(\d+) (\d+) (\d+\.\d+)-(\d+\.\d+)", text)
        return cls(int(match[1]), int(match[2]), float(match[3]), float(match[4])) if match else None


@dataclass(frozen=True, slots=True)
class Walk:
    """One sequence of one person. Labels are text, and empty when unknown."""

    path: str
    """The original folder of frames, or file. Empty if it came from memory."""
    subject: str = ""
    view: str = ""
    """As the data set spells it: "090", "45", "camid0"."""
    sequence: str = ""
    """As the data set spells it: "01", "nm-05", "3"."""
    span: tuple[int, int] | None = None
    """First and last frame number, inclusive, where the walk is only a part of `path`."""
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)
    """A manifest's further columns, and a copy of the track as text."""
    row: int | None = field(default=None, compare=False, repr=False)
    """Its place in the store that the table was read from, if it was."""
    track: Track | None = field(default=None, compare=False)
    """Set if it was found in a recording, or among several people's masks."""
    segmenter: str = field(default="", compare=False)
    """What found it in a recording. Empty for masks."""
    source_fingerprint: str = field(default="", compare=False, repr=False)
    """Of the content of its files when they were read."""
    poor: str = field(default="", compare=False)
    """Why its masks are poor, though usable. Empty if they are fine."""
    content: Any = field(default=None, compare=False, repr=False)
    """What the reader takes in place of `path`: masks, a GEI, an `Embedding`, or the store that holds it."""

    def __post_init__(self) -> None:
        if self.track:
            object.__setattr__(self, "extra", {**self.extra, **self.track.as_extra()})

    @property
    def is_read(self) -> bool:
        """Is it aligned already, in a store, or known by its vector?"""
        return isinstance(self.content, Embedding) or (self.row is not None and self.content is not None)

    @property
    def has_company(self) -> bool:
        """May its recording show someone else too?"""
        return self.track is not None and self.track.people > 1

    @property
    def track_key(self) -> tuple[str, int] | None:
        """Equal for the walks of one person in one recording. None if it has no track."""
        return (self.source_fingerprint or self.path, self.track.number) if self.track else None


@dataclass(frozen=True, slots=True)
class Recording:
    """Video, photographs or RGB frames that are not read yet. They may hold many walks, of several people."""

    path: str
    subject: str = ""
    """It goes to the walks that are picked, or to those of someone who is alone in the recording."""
    view: str = ""
    sequence: str = ""
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)
    pick: str = ""
    """The tracks that the user chose: "2", "1,3" or "all"."""
    content: Any = field(default=None, compare=False, repr=False)
    """What the reader takes in place of `path`: frames, or an open file."""
    frame_rate: float | None = None
    """Of frames that state no times."""

    @classmethod
    def of(cls, row: "Row") -> "Recording":
        """The files of a row as a recording. A manifest's `track` column is the pick."""
        if isinstance(row, Recording):
            return row
        pick = "" if row.track else row.extra.get("track", "")
        return cls(row.path, row.subject, row.view, row.sequence, row.extra, pick, row.content)


Row = Walk | Recording


@dataclass(frozen=True)
class Split:
    """Who is trained on and who is tested."""

    train: frozenset[str]
    test: frozenset[str]
    probes: frozenset[str] = frozenset()
    """The walks that the list names as probes, if it names any."""
    origin: str = field(default="", compare=False)
    """The name of the list that says so."""

    def as_json(self) -> list[Any]:
        return [sorted(self.train), sorted(self.test), sorted(self.probes), self.origin]

    @classmethod
    def from_json(cls, fields: list[Any]) -> "Split":
        train, test, probes, origin = fields
        return cls(frozenset(train), frozenset(test), frozenset(probes), origin)


@dataclass(frozen=True)
class Table:
    """What a source holds, listed but not read."""

    layout: str
    """A published data set's name, or else manifest, folders or simulated."""
    root: Path
    rows: tuple[Row, ...]
    split: Split | None = None
    """The split that came with the files (an ID list, a partition JSON), if one did."""
    simulated: bool = False
    """The people are simulated, whatever the layout. Say so beside any accuracy."""
    preprocessing: Preprocessing | None = None
    """That which its walks have already, if they are in a store or are vectors."""
    given_alone: frozenset[str] = frozenset()
    """Paths that were each given as a source of their own. If one is unusable, that is an error."""

    @cached_property
    def walks(self) -> tuple[Walk, ...]:
        """The rows that are single walks. In a store or a published data set, all are."""
        return tuple(row for row in self.rows if isinstance(row, Walk))

    @property
    def recordings(self) -> tuple[Recording, ...]:
        return tuple(row for row in self.rows if isinstance(row, Recording))

    @property
    def subjects(self) -> list[str]:
        return sorted({row.subject for row in self.rows} - {""})

    @property
    def segmenter(self) -> str:
        """What found its walks in their recordings. Empty if none came from one."""
        return next((walk.segmenter for walk in self.walks if walk.segmenter), "")

    def select(self, keep: Callable[[Row], bool]) -> "Table":
        return self.with_rows(filter(keep, self.rows))

    def with_rows(self, rows: Iterable[Row]) -> "Table":
        return replace(self, rows=tuple(rows))


@dataclass(frozen=True, slots=True)
class Clip:
    """A walk after alignment."""

    walk: Walk
    energy: np.ndarray
    """The gait energy image (GEI): (height, width) uint8."""
    frames: np.ndarray | None = None
    """(time, height, width) uint8. None where the source is a GEI, or frames were not asked for."""
    pictures: np.ndarray | None = None
    """What each of `frames` was filmed as, pixel for pixel: grey, and black outside the walker's box."""
    joints: np.ndarray | None = None
    """(time, 17, 2) float32: COCO's joints at even times, in pixels across and down a steadied picture.

    Like `pictures`, they come only from a recording, for a model whose `extras` name them. No store keeps
    them, and only the neural segmenter finds joints.
    """

    @classmethod
    def from_frames(cls, walk: Walk, frames: np.ndarray) -> "Clip":
        return cls(walk, energy_of(frames), frames)

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.energy)


@dataclass(frozen=True, slots=True)
class Embedding:
    """A walk that is known only by its vector."""

    walk: Walk
    vector: np.ndarray
    """(dimensions,) float32, unit length."""
    model: str
    """The identity of the model that made it. Empty if an array in memory does not say."""
    fingerprint: str
    """That of the clip that it was made from, or else of the vector."""
    partial: bool = False
    """It was made from a GEI alone, by a model that also reads frames."""
    standalone: bool = True
    """It can be scored without its model, which is Euclidean and was trained on none of these people."""


def energy_of(frames: np.ndarray) -> np.ndarray:
    """The gait energy image: the mean of the aligned frames."""
    return (frames.sum(0, dtype=np.uint32) / len(frames)).round().astype(np.uint8)


def fingerprint_of(gei: np.ndarray) -> str:
    """Identifies a walk by what it shows, whatever its name, its place or the format of its files."""
    return hashlib.sha256(gei.tobytes()).hexdigest()
