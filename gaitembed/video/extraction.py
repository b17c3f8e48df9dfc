"""One pass over a recording: its frames in, its aligned walks out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, pairwise

import numpy as np

from gaitembed.errors import GaitError
from gaitembed.video import DEFAULT_SEGMENTER, SEGMENTERS
from gaitembed.video.cutting import NOT_WALKING, Canvas, Stretch, stretches
from gaitembed.video.detections import TOGETHER, Segmenter, Tracklet, contours_of
from gaitembed.video.identity import Appearance, by_wearer, number_people
from gaitembed.video.masks import track_masks
from gaitembed.video.recording import Frame
from gaitembed.video.subtraction import MOVING_CAMERA, subtract_background
from gaitembed.walks import faults, quality
from gaitembed.walks.alignment import align
from gaitembed.walks.faults import Unusable
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Extras, Track, Walk, energy_of

NOBODY = faults.reason("nobody walks", "Give a few steps of walking, with the whole body in view.")

type _Key = tuple[int, int, int]  # a shot, a tracklet's number in it, and how often it has changed hands


@dataclass(frozen=True, slots=True)
class Outline:
    """Someone, or something, in one frame."""

    track: int
    """0 if it was never counted as a person."""
    contours: list[np.ndarray]
    """Each (points, 1, 2) int32, in pixels of `Frame.image`."""
    left_out: str
    """Why it is in no walk. Empty if it is in one."""


@dataclass
class Extracted:
    """What a recording holds."""

    clips: list[Clip] = field(default_factory=list)
    """In order of time. Their walks have a span and a track, but no path or subject."""
    people: int = 0
    """How many it may show, with those who gave no walk."""
    frames_read: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    """Frames left out, by reason. A frame counts once for each person in it."""
    refusal: Unusable | None = None
    """Why there is no clip, if there is none."""
    outlines: dict[int, list[Outline]] = field(default_factory=dict)
    """By frame number, if they were asked for."""


def extract(
    frames: Iterable[Frame],
    preprocessing: Preprocessing,
    segmenter: str = DEFAULT_SEGMENTER,
    *,
    keep_frames: bool = True,
    outlines: bool = False,
    extras: Extras = frozenset(),
) -> Extracted:
    """Finds the walks in a recording. To find none is no error: the result says why.

    Args:
        frames: The recording, in order. Only a few seconds of it are held at a time.
        preprocessing: How the walks are aligned, and their frame rate.
        segmenter: How people are found: one of `SEGMENTERS`.
        keep_frames: Keep each clip's aligned frames beside its GEI.
        outlines: Keep the outline of everyone who was tracked, in every frame.
        extras: What each clip holds beyond its masks.

    Raises:
        GaitError: The segmenter is unknown, or its weights cannot be had.
    """
    segment = _segmenter_named(segmenter)
    walks = _Walks(preprocessing, keep_frames, outlines, extras)
    for shot, its_frames in groupby(walks.needed(frames), walks.shot_of):
        for tracklet in segment(its_frames, walks.found.dropped):
            walks.take(tracklet, shot)
    return walks.finish()


def extract_masks(
    masks: Iterable[np.ndarray], preprocessing: Preprocessing, only_people: bool = False
) -> Extracted:
    """As `extract`, for uint8 masks of several people: all white, or with a level for each person.

    The masks are taken to have the frame rate of `preprocessing`, and spans count them from 1.
    `only_people` says that whatever is white is a person, even if it stays in one place.
    """
    walks = _Walks(preprocessing, keep_frames=True, outlines=False, extras=frozenset())
    for tracklet in track_masks(map(walks.counted, masks), preprocessing.frame_rate, only_people):
        walks.take(tracklet, shot=0)
    return walks.finish()


def _segmenter_named(name: str) -> Segmenter:
    if name not in SEGMENTERS:
        raise GaitError(f"the segmenter must be {' or '.join(SEGMENTERS)}, not {name!r}.")
    if name == "background":
        return subtract_background
    from gaitembed.video.neural import find_people  # LiteRT is loaded only where it is used

    return find_people


class _Walks:
    """Cuts each tracklet as it arrives, and numbers the people at the end."""

    def __init__(
        self, preprocessing: Preprocessing, keep_frames: bool, outlines: bool, extras: Extras
    ) -> None:
        self.found, self._extras = Extracted(), extras
        self._preprocessing, self._keep_frames, self._keep_outlines = preprocessing, keep_frames, outlines
        self._shot = 0
        self._passed_over: dict[int, int] = {}  # each with the frame before, whose outlines it takes
        self._changes = Counter[tuple[int, int]]()
        self._appearances: dict[_Key, Appearance] = {}
        self._clips: list[tuple[_Key, Clip]] = []
        self._clutter = Counter[str]()
        self._outlines: list[tuple[_Key, int, Outline]] = []

    def counted[T](self, frame: T) -> T:
        self.found.frames_read += 1
        return frame

    def needed(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Without those that no walk would use, since another is nearer to each tick of the model's rate."""
        served = -1
        for frame, following in pairwise(chain(map(self.counted, frames), [None])):
            assert frame
            last_tick = int((frame.time + (following or frame).time) / 2 * self._preprocessing.frame_rate)
            if last_tick > served or frame.cut or not following:
                served, kept = last_tick, frame.number
                yield frame
            elif self._keep_outlines:
                self._passed_over[frame.number] = kept

    def shot_of(self, frame: Frame) -> int:
        self._shot += frame.cut
        return self._shot

    def take(self, tracklet: Tracklet, shot: int) -> None:
        for place, part in enumerate(by_wearer(tracklet)):
            if place:
                self._changes[shot, part.number] += 1
            self._cut(part, (shot, part.number, self._changes[shot, part.number]))

    def _cut(self, tracklet: Tracklet, key: _Key) -> None:
        detections = tracklet.detections
        left_out = {each.number: each.fault or NOT_WALKING for each in detections}
        for stretch in stretches(tracklet):
            try:
                self._clips.append((key, self._clip(stretch)))
                reason = ""
            except Unusable as fault:
                reason = fault.reason
            left_out |= {each.number: reason for each in stretch.detections}
        reasons = Counter(filter(None, left_out.values()))
        if tracklet.is_person or "" in left_out.values():
            self._appearances[key] = Appearance.of(detections).after(self._appearances.get(key))
        (self.found.dropped if key in self._appearances or TOGETHER in reasons else self._clutter).update(
            reasons
        )
        if self._keep_outlines:
            self._outlines += [
                (key, each.number, Outline(0, contours_of(each), left_out[each.number]))
                for each in detections
            ]

    def finish(self) -> Extracted:
        found, appearances = self.found, list(self._appearances.values())
        tracks = dict(zip(self._appearances, number_people(appearances), strict=True))
        found.people = max(tracks.values(), default=0)
        for key, clip in sorted(self._clips, key=lambda each: each[1].walk.span or ()):
            assert clip.walk.track
            track = replace(clip.walk.track, number=tracks[key], people=found.people)
            found.clips.append(replace(clip, walk=replace(clip.walk, track=track)))
        if found.dropped[MOVING_CAMERA] > found.frames_read / 2:
            found.clips = []
        # Leaves and traffic are worth showing only where they explain why there is no walk.
        for key, number, outline in self._outlines:
            if key in tracks or outline.left_out == TOGETHER or not found.clips:
                found.outlines.setdefault(number, []).append(replace(outline, track=tracks.get(key, 0)))
        found.outlines |= {n: found.outlines[k] for n, k in self._passed_over.items() if k in found.outlines}
        found.dropped = found.dropped + (Counter() if found.people else self._clutter)
        if not found.clips:
            commonest = max(found.dropped, key=found.dropped.__getitem__, default=NOT_WALKING)
            detail = f"{found.frames_read:,} frames read, 0 silhouettes kept"
            found.refusal = Unusable(NOBODY if commonest == NOT_WALKING else commonest, detail)
        return found

    def _clip(self, stretch: Stretch) -> Clip:
        """Its track is still to be numbered. Raises `Unusable`."""
        rate, first, last = self._preprocessing.frame_rate, stretch.detections[0], stretch.detections[-1]
        canvas = Canvas(stretch, rate)
        aligned = align(canvas.masks(), self._preprocessing)
        frames = aligned.frames
        if len(frames) < faults.LEAST_FRAMES:
            raise Unusable(faults.TOO_SHORT)
        poor = quality.check(frames, rate, float(np.median([each.box.height for each in stretch.detections])))
        walk = Walk("", span=(first.number, last.number), track=Track(0, 0, first.time, last.time), poor=poor)
        return Clip(
            walk,
            energy_of(frames),
            frames if self._keep_frames else None,
            canvas.pictures(aligned) if "pictures" in self._extras else None,
            canvas.joints() if "joints" in self._extras else None,
        )
