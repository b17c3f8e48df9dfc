"""From a tracklet's detections to straight stretches of walking, and from a stretch to masks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress

import cv2
import numpy as np

from gaitembed.video import limbs
from gaitembed.video.boxes import Box
from gaitembed.video.detections import Detection, Tracklet
from gaitembed.walks.alignment import Aligned, Window, picture_in

NOT_WALKING = "standing, turning or only briefly in view"

_LEAST_SECONDS = 0.7  # more than a step
_LEAST_AFTER_STANDING = 1.0  # a step from rest, or to it, is slow
_LONGEST_GAP = 0.5
_STANDS_IN = 0.11  # seconds before and after its own frame
_LEAST_SPEED = 0.15  # heights a second; a stroll seen from the side is 0.5
_RIGID, _STEPPING = 0.01, 0.04  # of `limbs.motion`
_MOMENT = 0.8  # seconds; more than a step
_DEPTH = 2.5  # heights walked towards the camera for each unit of log height
_STRIDE_DEPTH = 0.08 * _DEPTH  # a walker's height changes this much within a stride, which is no approach
_TURN = np.radians(55)
_TURNING = 0.25  # seconds on each side of a turn
_MASK_HEIGHT = 192  # pixels; drawn this large, edges keep their place within a pixel of the video


@dataclass(frozen=True)
class Stretch:
    detections: list[Detection]
    slow_motion: int
    """How many times slower than life it is shown."""


def stretches(tracklet: Tracklet) -> Iterator[Stretch]:
    """Those in which the person walks straight on.

    The legs must move. Either the person also gets somewhere, or, as on a treadmill or before a following
    camera, the legs keep a rhythm.
    """
    for run in _runs([each for each in tracklet.detections if not each.fault]):
        times = np.array([each.time for each in run])
        legs = limbs.lower_legs(run, times)
        slow_motion = limbs.slow_motion(legs, times)
        times = times / slow_motion
        path = _path(run, times)
        speeds, motions = _activity(path, legs, times)
        travelling = (speeds > _LEAST_SPEED) & (motions > _RIGID)
        walking = travelling
        if tracklet.is_person and travelling.mean() < 0.8:
            walking = travelling | _in_rhythm(
                motions > max(_STEPPING, 0.4 * np.quantile(motions, 0.75)), legs, times
            )
        straight = np.abs(times[:, None] - _turns(path, times)).min(1, initial=np.inf) > _TURNING
        stands = np.diff(times)[~walking[1:]].sum() > _MOMENT
        for each in _runs(list(compress(run, walking & straight))):
            if not stands or each[-1].time - each[0].time >= _LEAST_AFTER_STANDING:
                yield Stretch(each, slow_motion)


class Canvas:
    """A stretch at `rate` frames a second, as a steady camera would have seen it."""

    def __init__(self, stretch: Stretch, rate: float) -> None:
        detections = stretch.detections
        times = np.array([detection.time for detection in detections]) / stretch.slow_motion
        boxes = [detection.steady_box for detection in detections]
        scale = _MASK_HEIGHT / np.median([box.height for box in boxes])
        canvas = reduce(Box.joined, boxes).scaled(scale).grown(_MASK_HEIGHT / 2)
        wanted = np.arange(round(times[0] * rate), round(times[-1] * rate) + 1) / rate
        centres = np.array([box.centre for box in boxes])
        # A detection that stands in for a missing frame is carried along, so that the path stays smooth.
        path = np.column_stack([np.interp(wanted, times, axis) for axis in centres.T])
        nearest = np.abs(wanted[:, None] - times).argmin(1)
        self._shape = int(canvas.height), int(canvas.width)
        self._seen = np.abs(wanted - times[nearest]) < _STANDS_IN
        self._detections = [detections[each] for each in nearest]
        self._boxes = [
            boxes[each].moved(*move).scaled(scale).moved(-canvas.left, -canvas.top)
            for each, move in zip(nearest, path - centres[nearest], strict=True)
        ]

    def masks(self) -> Iterator[np.ndarray]:
        for detection, box, seen in zip(self._detections, self._boxes, self._seen, strict=True):
            mask = np.zeros(self._shape, np.uint8)
            if seen:  # a blank keeps the others' places in time
                zoom, place = box.height / len(detection.mask), box.grown(4).within(*self._shape[::-1])
                shift = np.array([box.left - place.left, box.top - place.top]) + (zoom - 1) / 2
                warp = np.column_stack([zoom * np.eye(2), shift])
                drawn = cv2.warpAffine(detection.mask, warp, mask[place.pixels].shape[::-1])
                mask[place.pixels] = cv2.threshold(drawn, 127, 255, cv2.THRESH_BINARY)[1]
            yield mask

    def pictures(self, aligned: Aligned) -> np.ndarray:
        """`Clip.pictures`, given the alignment of `masks`."""
        pictures = np.empty_like(aligned.frames)
        for picture, (time, window) in zip(pictures, aligned.windows.items(), strict=True):
            box, grey = self._boxes[time], cv2.cvtColor(self._detections[time].picture, cv2.COLOR_BGR2GRAY)
            picture[:] = picture_in(
                window, grey, Window(box.left, box.top, box.width, box.height), picture.shape
            )
        return pictures

    def joints(self) -> np.ndarray | None:
        """`Clip.joints`, if the segmenter found any."""
        joints = [
            (each.joints - each.box.centre) * box.height / each.box.height + box.centre
            for each, box in zip(self._detections, self._boxes, strict=True)
            if each.joints is not None
        ]
        return np.array(joints, np.float32) if joints else None


def _runs(detections: Sequence[Detection]) -> list[list[Detection]]:
    runs: list[list[Detection]] = []
    for detection in detections:
        if not runs or detection.time - runs[-1][-1].time > _LONGEST_GAP:
            runs.append([])
        runs[-1].append(detection)
    return [run for run in runs if run[-1].time - run[0].time >= _LEAST_SECONDS]


def _path(detections: Sequence[Detection], times: np.ndarray) -> np.ndarray:
    """(frames, 3): across, down and towards the camera, in the walker's heights."""
    boxes = [detection.steady_box for detection in detections]
    seen = np.array([(box.centre[0], box.top, box.bottom) for box in boxes])
    # A lost head or lost legs make a box jump, so the larger boxes nearby are believed.
    nearby = (np.sort(seen[np.abs(times - time) <= 0.4], axis=0) for time in times)
    middle, top, bottom = np.array(
        [near[len(near) * np.array([2, 1, 3]) // 4, range(3)] for near in nearby]
    ).T
    places = np.column_stack([middle, (top + bottom) / 2, bottom - top])
    steps = np.diff(places, axis=0, prepend=places[:1]) / places[:, 2:]
    return np.cumsum(steps * [1, 1, _DEPTH], axis=0)


def _activity(path: np.ndarray, legs: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(2, frames): speed, and the legs' motion. Each is the lesser of those just before and just after."""
    sides = []
    for offset in (-_MOMENT, 0):
        start = np.clip(times + offset, times[0], max(times[-1] - _MOMENT, times[0]))
        first, last = times.searchsorted(start), times.searchsorted(start + _MOMENT).clip(max=len(times) - 1)
        motions = [limbs.motion(legs[a : b + 1]) for a, b in zip(first, last, strict=True)]
        sides.append([np.linalg.norm(path[last] - path[first], axis=1) / _MOMENT, motions])
    return np.min(sides, axis=0)


def _in_rhythm(stepping: np.ndarray, legs: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Those bouts of stepping in which the legs' shapes repeat."""
    kept, frames = np.zeros_like(stepping), np.flatnonzero(stepping)
    for bout in np.split(frames, 1 + np.flatnonzero(np.diff(times[frames]) > _LONGEST_GAP)):
        if len(bout) > 1:
            whole = slice(bout[0], bout[-1] + 1)
            kept[whole] = limbs.repeat(legs[whole], times[whole])
    return kept


def _turns(path: np.ndarray, times: np.ndarray) -> list[float]:
    """The path is split where the detour is greatest, for as long as its two parts differ in direction."""
    before, after = path - path[0], path[-1] - path
    for part in (before, after):
        part[:, 2] -= part[:, 2].clip(-_STRIDE_DEPTH, _STRIDE_DEPTH)
    lengths = np.linalg.norm([before, after], axis=2)
    at = int(lengths.sum(0).argmax())
    if lengths[:, at].min() < 0.4 or before[at] @ after[at] > np.cos(_TURN) * lengths[:, at].prod():
        return []
    return [*_turns(path[: at + 1], times[: at + 1]), times[at], *_turns(path[at:], times[at:])]
