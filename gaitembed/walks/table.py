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

type Extras = frozenset[Literal["pictures", "joints"]]
"""The fields of a `Clip` that only a recording can fill, and that are filled only for a model that asks."""


@dataclass(frozen=True, slots=True)
class Track:
    """Which person of a recording a walk shows, and when.

    Example:
        >>> walks, _ = gaitembed.load().embed_table("hall.mp4")
        >>> walks[0].track.number, walks[0].track.seconds
        (1, '0.40-3.12')
    """

    number: int
    """From 1, in order of arrival."""
    people: int
    """How many people the recording may show, with those who gave no walk."""
    start: float
    """When the walk begins, in seconds from the start of the recording."""
    end: float
    """When it ends."""

    @property
    def seconds(self) -> str:
        """Its start and end as text."""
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
    """One sequence of one person. Labels are text, and empty when unknown.

    Example:
        >>> walk = gaitembed.open("people").walks[0]
        >>> walk.subject, walk.view, walk.sequence
        ('003', '090', '01')
    """

    path: str
    """The original folder of frames, or file. Empty if it came from memory."""
    subject: str = ""
    """The person's name or number."""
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
    """Video, photographs or RGB frames that are not read yet. They may hold many walks, of several people.

    Example:
        >>> gaitembed.open("hall.mp4", subject="ann", track=2).recordings[0].pick
        '2'
    """

    path: str
    """The video, or the folder of photographs. Empty if it came from memory."""
    subject: str = ""
    """It goes to the walks that are picked, or to those of someone who is alone in the recording."""
    view: str = ""
    """The camera or angle, which all its walks take."""
    sequence: str = ""
    """Its name among the person's recordings."""
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)
    """A manifest's further columns."""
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


type Row = Walk | Recording


def name_of(row: Row) -> str:
    """For a message: its path, or else what it was given as."""
    if row.path:
        return row.path
    if hasattr(row.content, "read"):
        name = getattr(row.content, "name", None)
        return name if name and isinstance(name, str) else "the video file"
    return "the recording" if isinstance(row, Walk) and row.track else "the array"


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
    """What a source holds, listed but not read. It is itself a source.

    Example:
        >>> table = gaitembed.open("people")
        >>> len(table.walks), table.subjects[:2]
        (120, ['001', '002'])
    """

    layout: str
    """A published data set's name, or else manifest, folders or simulated."""
    root: Path
    """The folder or file that it was listed from."""
    rows: tuple[Row, ...]
    """Its walks and recordings, in order."""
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
        """The rows in which walks are still to be found."""
        return tuple(row for row in self.rows if isinstance(row, Recording))

    @property
    def subjects(self) -> list[str]:
        """Its people's names, sorted."""
        return sorted({row.subject for row in self.rows} - {""})

    @property
    def segmenter(self) -> str:
        """What found its walks in their recordings. Empty if none came from one."""
        return next((walk.segmenter for walk in self.walks if walk.segmenter), "")

    def select(self, keep: Callable[[Row], bool]) -> "Table":
        """Chooses some of its rows.

        Args:
            keep: Called with each `Walk` or `Recording`, and true for those that are wanted.

        Returns:
            A table of those rows, in the same order.

        Example:
            >>> from_the_side = table.select(lambda row: row.view == "090")
        """
        return self.with_rows(filter(keep, self.rows))

    def with_rows(self, rows: Iterable[Row]) -> "Table":
        """The same table with other rows."""
        return replace(self, rows=tuple(rows))


@dataclass(frozen=True, slots=True)
class Clip:
    """A walk after alignment, as a model gets it.

    Example:
        >>> clip = next(read_clips("people", Preprocessing()))
        >>> clip.frames.shape, clip.energy.shape
        ((70, 64, 44), (64, 44))
    """

    walk: Walk
    """Its labels."""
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
        """A clip of these aligned frames, with their GEI."""
        return cls(walk, energy_of(frames), frames)

    @property
    def fingerprint(self) -> str:
        """The same for two clips that show the same, whatever their labels."""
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
