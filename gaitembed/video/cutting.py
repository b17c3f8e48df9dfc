"""From a tracklet's detections to straight stretches of walking, and from a stretch to masks."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import compress

import cv2
import numpy as np

from gaitembed.video.boxes import Box
from gaitembed.video.detections import Detection

NOT_WALKING = "standing, turning or only briefly in view"

_LEAST_SECONDS = 0.7  # more than a step
_LONGEST_GAP = 0.5
_STANDS_IN = 0.11  # seconds before and after its own frame
_LEAST_SPEED = 0.15  # heights a second; a stroll seen from the side is 0.5
_DEPTH = 2.5  # heights walked towards the camera for each unit of log height
_TURN = np.radians(55)
_TURNING = 0.25  # seconds on each side of a turn
_MASK_HEIGHT = 192  # pixels; drawn this large, edges keep their place within a pixel of the video


def stretches(detections: Sequence[Detection]) -> list[list[Detection]]:
    found = []
    for run in _runs([detection for detection in detections if not detection.fault], _LONGEST_GAP):
        times = np.array([detection.time for detection in run])
        path = _path(run, times)
        walking = _speeds(path, times) > _LEAST_SPEED
        straight = np.abs(times[:, None] - _turns(path, times)).min(1, initial=np.inf) > _TURNING
        found += _runs(list(compress(run, walking & straight)), _LONGEST_GAP)
    return found


def masks_of(stretch: Sequence[Detection], rate: float) -> Iterator[np.ndarray]:
    """At `rate` frames a second, on one canvas, as a steady camera would have seen them."""
    times = np.array([detection.time for detection in stretch])
    boxes = [detection.steady_box for detection in stretch]
    scale = _MASK_HEIGHT / np.median([box.height for box in boxes])
    canvas = reduce(Box.joined, boxes).scaled(scale).grown(_MASK_HEIGHT / 2)
    wanted = np.arange(times[0], times[-1] + 0.5 / rate, 1 / rate)
    centres = np.array([box.centre for box in boxes])
    # A detection that stands in for a missing frame is carried along, so that the walker's path stays smooth.
    path = np.column_stack([np.interp(wanted, times, axis) for axis in centres.T])
    for distances, centre in zip(np.abs(wanted[:, None] - times), path, strict=True):
        nearest = distances.argmin()
        soft = stretch[nearest].mask
        box = (
            boxes[nearest].moved(*(centre - centres[nearest])).scaled(scale).moved(-canvas.left, -canvas.top)
        )
        zoom, place = box.height / len(soft), box.grown(4).within(int(canvas.width), int(canvas.height))
        shift = np.array([box.left - place.left, box.top - place.top]) + (zoom - 1) / 2
        mask = np.zeros((int(canvas.height), int(canvas.width)), np.uint8)
        drawn = cv2.warpAffine(
            soft, np.column_stack([zoom * np.eye(2), shift]), mask[place.pixels].shape[::-1]
        )
        if (
            distances[nearest] < _STANDS_IN
        ):  # otherwise it stays blank, which keeps the others' places in time
            mask[place.pixels] = cv2.threshold(drawn, 127, 255, cv2.THRESH_BINARY)[1]
        yield mask


def _runs(detections: Sequence[Detection], longest_gap: float) -> list[list[Detection]]:
    runs: list[list[Detection]] = []
    for detection in detections:
        if not runs or detection.time - runs[-1][-1].time > longest_gap:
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


def _speeds(path: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The lesser of those just before and just after, so that a stop is cut close."""
    speeds = []
    for offset in (-0.8, 0):
        start = np.clip(times + offset, times[0], max(times[-1] - 0.8, times[0]))
        first, last = times.searchsorted(start), times.searchsorted(start + 0.8).clip(max=len(times) - 1)
        speeds.append(np.linalg.norm(path[last] - path[first], axis=1) / 0.8)
    return np.minimum(*speeds)


def _turns(path: np.ndarray, times: np.ndarray) -> list[float]:
    """The path is split where the detour is greatest, for as long as its two parts differ in direction."""
    before, after = path - path[0], path[-1] - path
    lengths = np.linalg.norm([before, after], axis=2)
    at = int(lengths.sum(0).argmax())
    if lengths[:, at].min() < 0.4 or before[at] @ after[at] > np.cos(_TURN) * lengths[:, at].prod():
        return []
    return [*_turns(path[: at + 1], times[: at + 1]), times[at], *_turns(path[at:], times[at:])]
